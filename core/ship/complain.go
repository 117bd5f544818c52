package ship

import (
	"time"

	"github.com/tidemark-log/tidemark/core/env"
)

// complaints keeps a lasting problem from filling the log, which the shipper may itself be sending.
type complaints struct {
	env   env.Env
	until env.Instant
	made  map[[2]string]bool
}

const (
	complaintPeriod = time.Minute
	maxComplaints   = 20
)

// warn logs a problem of a log at most once in a period, and only so many problems in all.
func (c *complaints) warn(message, log string, cause error) {
	if now := c.env.Now(); now >= c.until {
		c.until, c.made = now.Add(complaintPeriod), map[[2]string]bool{}
	}
	if key := [2]string{message, log}; !c.made[key] && len(c.made) < maxComplaints {
		c.made[key] = true
		c.env.Log().Warn(message, "log", log, "cause", cause)
	}
}
