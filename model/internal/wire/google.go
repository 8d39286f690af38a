package wire

import (
	"slices"
	"strings"
	"time"
)

// GoogleDetails is the "details" member of an error from Google, which says
// what its status and its message do not.
type GoogleDetails []struct {
	Reason     string `json:"reason"`
	RetryDelay string `json:"retryDelay"`
	Violations []struct {
		QuotaID string `json:"quotaId"`
	} `json:"violations"`
}

// RetryDelay returns the wait that the server asks for, or 0.
func (details GoogleDetails) RetryDelay() time.Duration {
	for _, detail := range details {
		if delay, err := time.ParseDuration(detail.RetryDelay); err == nil {
			return max(0, delay)
		}
	}
	return 0
}

// DailyQuota reports whether the day's allowance is spent. Such an error can
// carry a short delay too.
func (details GoogleDetails) DailyQuota() bool {
	for _, detail := range details {
		for _, violation := range detail.Violations {
			if strings.Contains(violation.QuotaID, "PerDay") {
				return true
			}
		}
	}
	return false
}

// Because reports whether the error has one of these reasons.
func (details GoogleDetails) Because(reasons ...string) bool {
	for _, detail := range details {
		if slices.Contains(reasons, detail.Reason) {
			return true
		}
	}
	return false
}
