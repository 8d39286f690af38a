package model

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// ToolName returns the name under which models know a tool: its own, if every
// provider accepts that, and otherwise a legal one that no other name shares.
func ToolName(name string) string {
	legal := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, name)
	if legal == "" || legal[0] == '-' || '0' <= legal[0] && legal[0] <= '9' {
		legal = "_" + legal
	}
	if legal == name && len(name) <= 64 {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%.55s_%x", legal, sum[:4])
}
