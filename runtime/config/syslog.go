package config

const (
	syslogSection  = "syslog"
	keySyslogAllow = "syslog.allow"
)

// Syslog configures the syslog input of a gateway. It is off without an address.
// The daemon that opens the ports reads the texts.
type Syslog struct {
	TCP            string `key:"tcp"`
	TLS            string `key:"tls"`
	UDP            string `key:"udp"`
	Allow          string `key:"allow"`
	ClientCA       string `key:"client_ca"`
	MaxConnections int    `key:"max_connections"`
	Chronicle      string `key:"chronicle"`
	Story          string `key:"story"`
	MaxStories     int    `key:"max_stories"`
	TZ             string `key:"tz"`
}

func defaultSyslog() Syslog {
	return Syslog{MaxConnections: 4096, Chronicle: "syslog", Story: "{host}", MaxStories: 8000, TZ: "UTC"}
}
