package settings

import "time"

// Store configures the role that holds pieces of the archive.
type Store struct {
	// Labels are letters by which a class can choose stores.
	Labels string `key:"labels"`
	// Location is a path such as "site|room|rack".
	Location string `key:"location"`
	// Workers is how many reads and writes it serves at once from each disk.
	Workers int `key:"workers"`
	// ScrubInterval is how often each piece is read and checked.
	ScrubInterval time.Duration `key:"scrub_interval_secs"`
	// ScrubRate bounds what that reads in a second.
	ScrubRate Bytes `key:"scrub_rate_mb"`
}

// DefaultStore returns the store's defaults.
func DefaultStore() Store {
	return Store{Workers: 32, ScrubInterval: 7 * 24 * time.Hour, ScrubRate: 32 * MiB}
}
