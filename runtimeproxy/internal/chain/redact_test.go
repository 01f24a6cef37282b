package chain

import (
	"errors"
	"testing"
)

func TestValuesAreRedactedAsServersWriteThem(t *testing.T) {
	env := map[string]string{"A": "p&ssw0rd", "B": "token-1\n", "PORT": "80"}
	got := redact(errors.New(`{"A":"p\u0026ssw0rd"} "token-1\n" token-1 on 80`), env, "")
	if want := `{"A":"***"} "***" *** on 80`; got.Error() != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
