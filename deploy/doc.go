// Package deploy has no code. Its tests check the files beside it, which
// docs/operations.md explains, with the programs that will read them.
package deploy
