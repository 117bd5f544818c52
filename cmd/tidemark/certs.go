package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/runtime/certs"
)

func newCertsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "certs DIR [HOST...]",
		Short: "Make or renew the certificates for --tls",
		Long: `Make a CA in DIR, and one certificate for all members that covers loopback and
each HOST, a name or an IP address. Run again, it keeps the CA and the earlier
hosts, and renews the certificate.`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			dir := args[0]
			if dir == "" {
				return usagef("the directory's name is empty")
			}
			if err := certs.Generate(dir, args[1:]); err != nil {
				return err
			}
			member, err := certs.Load(dir)
			if err != nil {
				return err
			}
			say("members need %s, %s and %s, and clients only the first; keep %s to yourself",
				certs.CAName, certs.CertName, certs.KeyName, certs.CAKeyName)
			_, err = fmt.Fprintf(stdout, "%s is valid until %s for %s\n",
				shown(filepath.Join(dir, certs.CertName)), member.Expires.UTC().Format(time.DateOnly), strings.Join(member.Hosts, ", "))
			return err
		},
	}
}
