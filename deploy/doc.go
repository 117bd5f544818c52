// Package deploy has no code. Its tests check the files beside it, which
// docs/guides/deploy.md and monitoring.md explain, with the programs that will read them.
package deploy
