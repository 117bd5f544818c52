// Package resume gives keys to the lines of a repeatable load, so that a file that has grown
// stores only its new lines, and a file that was rotated or replaced stores all of them.
//
// A line with a time of its own is known by that time and by its place in the input. Lines without
// one can be told apart only by the file that they are in. Such a file is sent in instalments. An
// instalment is a load of its own, which the catalog knows by name and gives the time of its first
// run. It is entered in the catalog, with a digest of the file up to its end, before any of its
// lines is sent. Each instalment's name follows from the instalment before it, so a file is a chain.
//
// A file continues an earlier file only if it has the whole of that file's chain. Its lines are held
// back until that is clear. Then all of them are sent: the known lines under the keys that they had
// before, which completes a run that was interrupted, and the others in new instalments.
//
// The catalog finds a lost name and its time again if some event has them. So the lowest bits of an
// instalment's time hold its length and a part of its digest, which is enough to follow the chain.
//
// The names, digests and bits are a stored format: a change to them needs a new formatVersion.
//
// This package is implementation and may change.
package resume
