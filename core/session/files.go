package session

import (
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/wire"
)

// Files returns all of a story's files in the archive as one reply. Together they have
// every event that has not expired and that the positions, which may be nil, cover.
func (s *Session) Files(chronicle, story string, through manifest.Positions) (*wire.FilesReply, error) {
	if err := (&wire.Scope{Chronicle: chronicle, Story: &story}).Check(); err != nil {
		return nil, err
	}
	request := &wire.FilesRequest{Chronicle: chronicle, Story: story, Positions: through}
	var all *wire.FilesReply
	for p := s.patience(); ; {
		_, page, err := askPlayer(s, wire.Files, request)
		switch {
		case err != nil:
		case all == nil:
			all = page
		case page.Shape == all.Shape:
			all.Files = append(all.Files, page.Files...)
		default:
			all, request.After, err = nil, "", errs.New(errs.Interrupted, "the story's files keep changing while they are listed")
		}
		switch {
		case err != nil && !p.pause(err):
			return nil, err
		case err != nil:
		case !page.More:
			all.More = false
			return all, nil
		default:
			request.After, request.Shape = all.Files[len(all.Files)-1].Path, all.Shape
			p.progress()
		}
	}
}

// ReadFile returns the next bytes of a file that Files has listed, or none at its end.
// One that is not there, as after it was merged into another, is errs.NotExist.
func (s *Session) ReadFile(path string, offset int64) ([]byte, error) {
	for p := s.patience(); ; {
		_, _, body, err := askPlayerForBody(s, wire.ReadFile, &wire.ReadFileRequest{Path: path, Offset: offset})
		if err == nil || !p.pause(err) {
			return body, err
		}
	}
}
