package rig

import (
	"os"
	"testing"
)

func TestALogWithARaceOrAPanicFails(t *testing.T) {
	d := &Daemon{Host: Host{Name: "keeper1"}, cluster: &Cluster{Dir: t.TempDir()}, run: &run{}}
	for text, fails := range map[string]bool{
		`{"msg":"cannot deliver","cause":"a story named panic: "}`: false,
		"==================\nWARNING: DATA RACE\nWrite at 0x00":    true,
		"panic: the watermark went back":                           true,
		"fatal error: concurrent map writes":                       true,
		`{"msg":"http: panic serving 10.76.0.1:4: nil map"}`:       true,
	} {
		if err := os.WriteFile(d.logPath(), []byte("ready on 10.76.0.5:7600\n"+text+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := d.checkLog(); (err != nil) != fails {
			t.Errorf("%q: got %v", text, err)
		}
	}
}
