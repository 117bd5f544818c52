package certs

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestARenewedCertificateIsUsedOnceTheFirstHasExpired(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		m := generate(t, dir, "node1").Renewing([]string{"node1"}, slog.New(slog.DiscardHandler))
		time.Sleep(time.Until(m.Expires) + time.Hour)
		generate(t, dir, "node2")
		shakeHands(t, m, m, "node2")
	})
}

func TestABadRenewalIsLoggedOnceAndNotUsed(t *testing.T) {
	for complaint, spoil := range map[string]func(t *testing.T, dir string){
		"are not a certificate": func(t *testing.T, dir string) { must(t, os.Truncate(filepath.Join(dir, CertName), 100)) },
		"is not for node1": func(t *testing.T, dir string) {
			must(t, os.Remove(filepath.Join(dir, CertName)))
			generate(t, dir)
		},
		"does not come from the CA": func(t *testing.T, dir string) {
			must(t, os.RemoveAll(dir))
			generate(t, dir, "node1")
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			dir, log := t.TempDir(), &strings.Builder{}
			m := generate(t, dir, "node1").Renewing([]string{"node1"}, slog.New(slog.NewTextHandler(log, nil)))
			spoil(t, dir)
			for range 2 {
				time.Sleep(lookInterval)
				shakeHands(t, m, m, "node1")
			}
			if strings.Count(log.String(), complaint) != 1 {
				t.Errorf("want %q once in the log: %s", complaint, log)
			}
		})
	}
}
