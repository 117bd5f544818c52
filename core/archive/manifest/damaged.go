package manifest

import "github.com/tidemark-log/tidemark/core/wire"

// Damaged returns what a visor is told of a life's file that cannot be read. The cause names the file.
func (f File) Damaged(life Life, cause error) *wire.DamagedFile {
	return &wire.DamagedFile{
		Story: &wire.Story{Chronicle: life.Chronicle, Name: life.Story, Incarnation: life.Incarnation},
		Path:  f.Path, Start: f.Span.Start, Log: f.Log, Seq: f.Seq, Cause: wire.Text(cause.Error()),
	}
}
