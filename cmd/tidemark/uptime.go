package main

import (
	"os"
	"strings"
	"time"
)

// uptime returns the id of this start of the machine and the time since, which no change of the
// date affects. The id is empty where the system does not tell.
func uptime() (boot string, since time.Duration) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return "", 0
	}
	text, _ := os.ReadFile("/proc/uptime") // If the read fails, the text does not parse.
	seconds, _, _ := strings.Cut(string(text), " ")
	since, err = time.ParseDuration(seconds + "s")
	if err != nil {
		return "", 0
	}
	return strings.TrimSpace(string(id)), since
}
