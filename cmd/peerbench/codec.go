package main

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/hdf5"
)

//go:embed embedded/libhdf5.c
var libhdf5Source []byte

const (
	codecRows       = 1_000_000
	scanBufferBytes = 256 << 10
)

// codecFile is a file that a codec writes and reads, through the page cache and without a sync.
type codecFile struct {
	path     string
	rows     uint64
	payloads []byte
}

// cost is that of writing or reading the file.
type cost struct{ cpu, wall time.Duration }

func compareCodecs(ctx context.Context, t *trial) error {
	f := codecFile{path: filepath.Join(t.dir, "events.h5"), rows: t.scaled(codecRows)}
	f.payloads = make([]byte, 0, f.rows*smallBytes)
	for i := range f.rows {
		f.payloads = appendEvent(f.payloads, 0, i, smallBytes)
	}
	measure := f.withOurs
	if t.system.kind == peer {
		measure = func() (write, read cost, err error) { return f.withLibhdf5(ctx, t.programs.libhdf5) }
	}
	write, read, err := measure()
	if err != nil {
		return err
	}
	// Our reader takes only our layout, so this also shows that both wrote the same thing.
	c := newChecker(smallBytes, f.rows)
	if err := f.scan(c.see); err != nil {
		return err
	}
	size, err := diskBytes(t.dir)
	for i, spent := range []cost{write, read} {
		s := t.newSample([]string{rowCodecWrite, rowCodecRead}[i], f.rows, spent.wall)
		s.ClientCPU, s.DiskBytes = s.perMillion(spent.cpu), size
		t.samples = append(t.samples, s)
	}
	return errors.Join(err, c.end())
}

func (f codecFile) withOurs() (write, read cost, err error) {
	rows := make([]hdf5.Row, f.rows)
	for i := range rows {
		rows[i] = hdf5.Row{StoryID: 1, Time: uint64(i), Client: 1, Index: uint32(i), Payload: f.payloads[i*smallBytes:][:smallBytes]}
	}
	write, err = costOf(func() error {
		file, err := os.Create(f.path)
		if err != nil {
			return err
		}
		_, err = hdf5.Write(file, slices.Values(rows))
		return errors.Join(err, file.Close())
	})
	if err == nil {
		read, err = costOf(func() error { return f.scan(func([]byte) error { return nil }) })
	}
	return write, read, err
}

func costOf(work func() error) (cost, error) {
	runtime.GC() // of what came before
	before, errBefore := cpuTime(os.Getpid())
	began := time.Now()
	err := work()
	after, errAfter := cpuTime(os.Getpid())
	return cost{after - before, time.Since(began)}, errors.Join(err, errBefore, errAfter)
}

func (f codecFile) scan(yield func([]byte) error) error {
	file, err := os.Open(f.path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	table, err := hdf5.Open(file, info.Size())
	if err != nil {
		return err
	}
	for scanner := table.Scan(0, table.Len(), scanBufferBytes); ; {
		rows, err := scanner.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		for i := 0; err == nil && i < len(rows); i++ {
			err = yield(rows[i].Payload)
		}
		if err != nil {
			return err
		}
	}
}

func (f codecFile) withLibhdf5(ctx context.Context, program string) (write, read cost, err error) {
	run := func(verb string, input []byte) ([]byte, error) {
		cmd := exec.CommandContext(ctx, program, verb, f.path, fmt.Sprint(f.rows), fmt.Sprint(smallBytes))
		cmd.Stdin = bytes.NewReader(input)
		return outputOf(cmd)
	}
	timed := func(verb string, input []byte) (cost, error) {
		var cpu, wall float64
		out, err := run(verb, input)
		if err == nil {
			_, err = fmt.Sscan(string(out), &cpu, &wall)
		}
		return cost{time.Duration(cpu * 1e9), time.Duration(wall * 1e9)}, err
	}
	write, err = timed("write", f.payloads)
	if err != nil {
		return write, read, err
	}
	read, err = timed("read", nil)
	if err != nil {
		return write, read, err
	}
	dumped, err := run("dump", nil)
	if err == nil && !bytes.Equal(dumped, f.payloads) {
		err = errors.New("libhdf5 did not read back what it wrote")
	}
	return write, read, err
}
