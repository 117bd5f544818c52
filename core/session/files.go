package session

import "github.com/tidemark-log/tidemark/core/wire"

// Files returns a story's files in the archive, by path, and where the player
// has the archive.
func (s *Session) Files(chronicle, story string) (root string, files []*wire.FilesReply_File, err error) {
	if err := (&wire.Scope{Chronicle: chronicle, Story: &story}).Check(); err != nil {
		return "", nil, err
	}
	request := &wire.FilesRequest{Chronicle: chronicle, Story: story}
	for p := s.patience(); ; {
		_, reply, err := askPlayer(s, wire.Files, request)
		if err != nil {
			if p.pause(err) {
				continue
			}
			return "", nil, err
		}
		if files = append(files, reply.Files...); !reply.More {
			return reply.Root, files, nil
		}
		request.After = files[len(files)-1].Path
		p.progress()
	}
}
