package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/core/name"
	"github.com/tidemark-log/tidemark/internal/ingest/lines"
)

func newTokenCommand() *cobra.Command {
	cmd := newGroup("token", "Issue, list and revoke tokens with limited rights", "give one of create, ls and revoke",
		newTokenCreateCommand(), newTokenListCommand(), newTokenRevokeCommand())
	cmd.Long = cmd.Short + ". This takes the cluster's own token."
	return cmd
}

var rightsByName = map[string]client.Rights{"read": client.Read, "write": client.Write, "admin": client.Admin}

func parseRights(names []string) (rights client.Rights, err error) {
	for _, each := range names {
		right, ok := rightsByName[strings.ToLower(strings.TrimSpace(each))]
		if !ok {
			return 0, usagef("--rights has %q, and takes read, write and admin", each)
		}
		rights |= right
	}
	if rights == 0 {
		return 0, usagef("give --rights, with one or more of read, write and admin")
	}
	return rights, nil
}

func newTokenCreateCommand() *cobra.Command {
	var (
		t                  target
		rights, chronicles []string
		expires            string
		grant              client.Grant
	)
	cmd := &cobra.Command{
		Use:   "create --rights RIGHT[,RIGHT] [--chronicle NAME]... [--expires DURATION]",
		Short: "Print a new token, which cannot be shown again",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			grant.Rights, err = parseRights(rights)
			if err != nil {
				return err
			}
			if cmd.Flags().Changed("data") {
				return usagef("a token is made from a running server's own, so --data cannot make one")
			}
			if err := limitToChronicles(&grant, chronicles); err != nil {
				return usage(err)
			}
			if cmd.Flags().Changed("expires") {
				grant.Lifetime, err = parseLifetime(expires)
				if err != nil {
					return err
				}
			}
			return t.run(func(ctx context.Context, c *client.Client) error {
				token, grant, err := c.CreateToken(ctx, grant)
				if err != nil {
					return err
				}
				until := ""
				if grant.Lifetime != 0 {
					until = " until " + expiryOf(grant).Format(time.RFC3339)
				}
				say("token %d has %s on %s%s", grant.Number, strings.Join(grant.Rights.Names(), ", "), chroniclesOf(grant), until)
				_, err = fmt.Fprintln(stdout, token)
				return err
			})
		},
	}
	cmd.Flags().StringSliceVar(&rights, "rights", nil, "any `RIGHTS` of read, write and admin")
	cmd.Flags().StringArrayVar(&chronicles, "chronicle", nil, "limit them to the chronicle `NAME`, or to a pattern such as 'job-*'; may be repeated (default all)")
	cmd.Flags().StringVar(&expires, "expires", "", "end them after a `DURATION`, such as 12h or 7d (default never)")
	cmd.Flags().StringVar(&grant.Note, "note", "", "`TEXT` for 'token ls' to show, such as who has it")
	t.register(cmd)
	return cmd
}

func limitToChronicles(g *client.Grant, chronicles []string) error {
	for _, each := range chronicles {
		if name.IsPattern(each) {
			g.Patterns = append(g.Patterns, each)
		} else {
			g.Chronicles = append(g.Chronicles, each)
		}
	}
	return cmp.Or(name.Check(g.Chronicles...), name.CheckPatterns(g.Patterns...))
}

func parseLifetime(text string) (time.Duration, error) {
	lifetime, ok := lines.ParseAge(text)
	if !ok || lifetime <= 0 || strings.Contains(text, "-") || strings.Contains(text, "ago") {
		return 0, usagef("--expires is %q; give a duration such as 12h or 7d", text)
	}
	return lifetime, nil
}

// expiryOf returns the zero time for a token that never expires.
func expiryOf(g client.Grant) time.Time {
	if g.Lifetime == 0 {
		return time.Time{}
	}
	return g.Issued.Add(g.Lifetime)
}

func chroniclesOf(g client.Grant) string {
	return cmp.Or(strings.Trim(fmt.Sprintf("%q", slices.Concat(g.Chronicles, g.Patterns)), "[]"), "all chronicles")
}

func newTokenListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "ls", Short: "List the tokens that are in force", Args: cobra.NoArgs}
	format := addFormatFlag(cmd, "text", "json")
	return onClient(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		grants, err := c.Tokens(ctx)
		if err != nil {
			return err
		}
		if *format == "json" {
			return printGrantsJSON(grants)
		}
		return printGrants(grants)
	})
}

func printGrants(grants []client.Grant) error {
	rows := []string{"TOKEN\tISSUED\tEXPIRES\tRIGHTS\tON\tNOTE"}
	for _, g := range grants {
		expires := "never"
		if g.Lifetime != 0 {
			expires = expiryOf(g).Format(time.RFC3339)
		}
		rows = append(rows, fmt.Sprintf("%d\t%s\t%s\t%s\t%s\t%q",
			g.Number, g.Issued.Format(time.RFC3339), expires, strings.Join(g.Rights.Names(), ","), chroniclesOf(g), g.Note))
	}
	return writeTable(stdout, rows)
}

func printGrantsJSON(grants []client.Grant) (err error) {
	for _, g := range grants {
		err = cmp.Or(err, printJSON(struct {
			Number     uint64    `json:"token"`
			Issued     time.Time `json:"issued"`
			Expires    time.Time `json:"expires,omitzero"`
			Rights     []string  `json:"rights"`
			Chronicles []string  `json:"chronicles,omitempty"`
			Patterns   []string  `json:"patterns,omitempty"`
			Note       string    `json:"note,omitempty"`
		}{g.Number, g.Issued, expiryOf(g), g.Rights.Names(), g.Chronicles, g.Patterns, g.Note}))
	}
	return err
}

func newTokenRevokeCommand() *cobra.Command {
	var t target
	cmd := &cobra.Command{
		Use:   "revoke NUMBER",
		Short: "End a token's rights, on open connections too",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			number, err := strconv.ParseUint(args[0], 10, 64)
			if err != nil { // The message leaves out the argument, which may be the token itself.
				return usagef("give the token's number, which 'tidemark token ls' shows")
			}
			return t.run(func(ctx context.Context, c *client.Client) error {
				err := c.RevokeToken(ctx, number)
				if errors.Is(err, client.ErrNotExist) {
					return fmt.Errorf("token %d does not exist; 'tidemark token ls' lists them", number)
				}
				return err
			})
		},
	}
	t.register(cmd)
	return cmd
}
