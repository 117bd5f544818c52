package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/internal/admin"
)

func newStoreListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "ls", Short: "List the stores and their disks", Args: names(0, 0)}
	format := addFormatFlag(cmd, "text", "json")
	return onSession(cmd, func(s *session.Session, _ []string) error {
		survey, err := admin.Survey(s)
		if err != nil {
			return err
		}
		if *format == "text" {
			return writeTable(stdout, diskRows(admin.StoresOf(survey)))
		}
		return printJSON(admin.StoresOf(survey)...)
	})
}

// onStore has a command do its work on the store that its first argument names. The work gets the other arguments.
func onStore(cmd *cobra.Command, work func(s *session.Session, store *wire.Survey_Store, rest []string) error) *cobra.Command {
	return onSession(cmd, func(s *session.Session, args []string) error {
		survey, err := admin.Survey(s)
		if err != nil {
			return err
		}
		store, err := pick("store", args[0], survey.Stores, func(s *wire.Survey_Store) []string {
			return []string{admin.HexID(s.Entry.Id), s.Entry.HostPort(), s.Entry.Address}
		})
		if err != nil {
			return err
		}
		return work(s, store, args[1:])
	})
}

// pick returns the item that has a name, or else the only item whose name begins so.
func pick[T any](kind, name string, all []T, namesOf func(T) []string) (none T, _ error) {
	name = strings.TrimSpace(name)
	if name == "" {
		return none, usagef("the %s's name is empty; 'tidemark store ls' lists them", kind)
	}
	for _, fits := range []func(string) bool{
		func(own string) bool { return own == name },
		func(own string) bool { return strings.EqualFold(own, name) },
		func(own string) bool { return strings.HasPrefix(strings.ToLower(own), strings.ToLower(name)) },
	} {
		found := slices.DeleteFunc(slices.Clone(all), func(each T) bool { return !slices.ContainsFunc(namesOf(each), fits) })
		if len(found) == 1 {
			return found[0], nil
		} else if len(found) > 1 {
			return none, fmt.Errorf("%q fits %s; give more of the name, as 'tidemark store ls' has it", name, counted(uint64(len(found)), kind))
		}
	}
	return none, fmt.Errorf("there is no %s %q; 'tidemark store ls' lists them", kind, name)
}

const storeNaming = "\n\nSTORE is a store's id or address, or as much of one as tells it from the others."

func newStoreMarkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mark STORE [DISK]",
		Short: "Mark a store's disks for removal",
		Long: `Mark a disk for removal, or all of a store's. It is still read, while what it holds
is made again elsewhere. 'tidemark store ls' says when it is safe to pull.` + storeNaming + `
DISK is a path or an id.`,
		Args: cobra.RangeArgs(1, 2),
	}
	undo := cmd.Flags().Bool("undo", false, "take the mark off again")
	return onStore(cmd, func(s *session.Session, store *wire.Survey_Store, disks []string) error {
		request, what := &wire.TendRequest{Store: store.Entry.Id, Step: wire.TendRequest_MARK}, "every disk"
		if len(disks) == 1 {
			disk, err := pickDisk(disks[0], store.Entry.Disks)
			if err != nil {
				return err
			}
			request.Disks, what = []uint64{disk.Id}, "the disk "+disk.Path
		}
		outcome := "is marked for removal; leave it in until 'tidemark store ls' says that it is safe to pull"
		if *undo {
			request.Step, outcome = wire.TendRequest_UNMARK, "is in regular use"
		}
		if err := s.Tend(request); err != nil {
			return err
		}
		say("%s of %s %s", what, store.Entry.Label(), outcome)
		if !*undo {
			warnEach(admin.UnmetClasses(s))
		}
		return nil
	})
}

func pickDisk(name string, disks []*wire.StoreDisk) (*wire.StoreDisk, error) {
	if filepath.IsAbs(name) {
		name = filepath.Clean(name)
	}
	return pick("disk", name, disks, func(d *wire.StoreDisk) []string { return []string{admin.HexID(d.Id), d.Path} })
}

func newStoreReplaceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replace STORE [DISK]",
		Short: "Let a store use a new disk in place of one that is gone",
		Long: `Give up a disk that is out of use, or all such of a store. The store then takes what it
finds at the path, be that empty or another disk. Repair makes the old disk's pieces
again from the other stores. If the disk is only not mounted, mount it instead.` + storeNaming + `
DISK is a path.`,
		Args: cobra.RangeArgs(1, 2),
	}
	return onStore(cmd, func(s *session.Session, store *wire.Survey_Store, disks []string) error {
		paths, err := pathsToReplace(store.Entry, disks)
		if err == nil {
			err = s.Tend(&wire.TendRequest{Store: store.Entry.Id, Step: wire.TendRequest_REPLACE, Paths: paths})
		}
		if err == nil {
			say("%s now takes what it finds at %s as its disk", store.Entry.Label(), strings.Join(paths, " and "))
		}
		return err
	})
}

// pathsToReplace returns the path of the named disk, or with no name the paths of all disks that are out of use.
func pathsToReplace(store *wire.StoreEntry, names []string) (paths []string, _ error) {
	disks := store.Absent
	if len(names) > 0 {
		disk, err := pickDisk(names[0], slices.Concat(store.Disks, store.Absent))
		if err != nil {
			return nil, err
		}
		disks = slices.DeleteFunc(slices.Clone(disks), func(d *wire.StoreDisk) bool { return d != disk })
	}
	for _, d := range disks {
		paths = append(paths, d.Path)
	}
	if len(paths) == 0 {
		return nil, fmt.Errorf("%s has no such disk out of use; put the new disk in place with the store running, and then run this again", store.Label())
	}
	return paths, nil
}

func newStoreMaintenanceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "maintenance STORE on|off",
		Short: "Say that a store will be away for a while, or is back",
		Long: `Say that a store will be away for a while, or is back. Repair waits while every
store that is away is in maintenance.` + storeNaming,
		Args: cobra.ExactArgs(2),
	}
	lasts := cmd.Flags().Duration("for", 0, "end it by itself after `DURATION` (default: never)")
	step, outcome := wire.TendRequest_BEGIN_MAINTENANCE, "is in maintenance until you turn that off"
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		switch word, timed := strings.ToLower(args[1]), cmd.Flags().Changed("for"); {
		case word != "on" && word != "off":
			return usagef("give on or off after the store, and not %q", args[1])
		case timed && (word == "off" || *lasts <= 0):
			return usagef("--for goes with on, and must be above 0")
		case timed:
			outcome = fmt.Sprintf("is in maintenance for %v", *lasts)
		case word == "off":
			step, outcome = wire.TendRequest_END_MAINTENANCE, "is out of maintenance"
		}
		return nil
	}
	return onStore(cmd, func(s *session.Session, store *wire.Survey_Store, _ []string) error {
		err := s.Tend(&wire.TendRequest{Store: store.Entry.Id, Step: step, ForNs: int64(*lasts)})
		if err == nil {
			say("%s %s", store.Entry.Label(), outcome)
		}
		return err
	})
}

func newStoreForgetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "forget STORE",
		Short: "Take a store that is gone for good off the list",
		Long: `Take a store that is gone for good off the list. Repair does not wait for this, but
until then the catalog keeps every delete that the store has missed.` + storeNaming,
		Args: cobra.ExactArgs(1),
	}
	return onStore(cmd, func(s *session.Session, store *wire.Survey_Store, _ []string) error {
		if store.Connected {
			return fmt.Errorf("%s is running; mark it, wait until its disks are safe to pull, and stop it first", store.Entry.Label())
		}
		err := s.Tend(&wire.TendRequest{Store: store.Entry.Id, Step: wire.TendRequest_FORGET})
		if err == nil {
			say("%s is forgotten; empty its disks before they are used again", store.Entry.Label())
		}
		return err
	})
}
