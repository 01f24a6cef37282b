// Package kerberos authenticates to Hadoop. Tickets and ciphers are gokrb5's; this package adds
// what that lacks for SASL: the GSSAPI exchange of RFC 4752 and the wrap tokens of RFC 4121.
package kerberos

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/spf13/pflag"
)

// Credentials name a principal and the files that it logs in with.
type Credentials struct {
	Principal, Keytab, Config string
}

// AddFlags adds a flag for each field.
func (c *Credentials) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&c.Principal, "principal", "", "Kerberos principal to log in as (default: the keytab's first)")
	flags.StringVar(&c.Keytab, "keytab", "", "keytab file, for a cluster with Kerberos")
	flags.StringVar(&c.Config, "krb5-conf", "/etc/krb5.conf", "Kerberos configuration file")
}

// Login reads the files anew, so that a replaced keytab needs no restart. The caller destroys the client.
func (c Credentials) Login() (*client.Client, error) {
	if c.Keytab == "" {
		return nil, errors.New("the cluster uses Kerberos; give --keytab")
	}
	keys, err := keytab.Load(c.Keytab)
	if err != nil || len(keys.Entries) == 0 {
		// The library's errors for a damaged file quote its content, which is the secret.
		return nil, fmt.Errorf("--keytab: %s is unreadable, or not a keytab with a key in it", c.Keytab)
	}
	settings, err := config.Load(c.Config)
	if _, ignorable := errors.AsType[config.UnsupportedDirective](err); err != nil && !ignorable {
		return nil, fmt.Errorf("--krb5-conf: %w", err)
	}
	principal := cmp.Or(c.Principal, keys.Entries[0].Principal.String())
	name, realm, _ := strings.Cut(principal, "@")
	session := client.NewWithKeytab(name, cmp.Or(realm, settings.LibDefaults.DefaultRealm), keys, settings, client.DisablePAFXFAST(true))
	if err := session.Login(); err != nil {
		return nil, fmt.Errorf("logging in as %s: %w", principal, err)
	}
	return session, nil
}
