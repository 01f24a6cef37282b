package chain

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
)

const (
	// Shorter values, such as "1" or "TCP", are in too many messages by chance.
	minSecretLength = 4
	maxErrorLength  = 1024
)

// redact returns a server's error without the secrets that were in its request.
// Servers tend to quote their request, and the error goes on to logs and pod events.
func redact(err error, env map[string]string, manifest string) error {
	if err == nil {
		return nil
	}
	secrets := slices.AppendSeq([]string{manifest}, maps.Values(env))
	// The longest first, so that none is broken up by another that it contains.
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	message := err.Error()
	for _, secret := range secrets {
		quoted := strconv.Quote(secret)
		encoded, _ := json.Marshal(secret)
		for _, form := range []string{secret, quoted[1 : len(quoted)-1], string(encoded[1 : len(encoded)-1]), strings.TrimSpace(secret)} {
			if len(secret) >= minSecretLength && len(form) >= minSecretLength {
				message = strings.ReplaceAll(message, form, "***")
			}
		}
	}
	if len(message) > maxErrorLength {
		message = strings.ToValidUTF8(message[:maxErrorLength], "") + "..."
	}
	return errors.New(message)
}
