package scenarios

import (
	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/sim"
)

// checkLogList makes sure that the archive's list of logs raises no false alarm, whatever
// has crashed, and even if the power is cut now.
func (cl *cluster) checkLogList() error {
	list, err := archive.ReadLogList(cl.view((*sim.Disk).FS))
	if err != nil {
		return violation(CheckManifest, "%v", err)
	}
	durable, x := cl.view((*sim.Disk).Durable), cl.newIndex()
	listed := list.Of(x.Epoch)
	for _, log := range ordered.Keys(listed) {
		news := durable.ReadLog(x.Cluster, log, manifest.Cursor{})
		if news.Err != nil || news.Cursor.Records < listed[log] {
			return violation(CheckManifest, "log %s is listed with %d records, and %d are durable: %v", log, listed[log], news.Cursor.Records, news.Err)
		}
	}
	return nil
}

// checkListed makes sure that a reader would notice the loss of a record that has just been confirmed.
func (cl *cluster) checkListed(log manifest.Log) error {
	if cl.shelves != nil || cl.archiveDamaged {
		return nil
	}
	list, _ := archive.Directory{FS: cl.archive().Durable()}.ReadLogList()
	if _, listed := list[log.Name]; !listed {
		return violation(CheckManifest, "log %s is in use, and the archive does not list it durably", log.Name)
	}
	return nil
}
