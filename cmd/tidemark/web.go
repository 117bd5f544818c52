package main

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/gateway"
	"github.com/tidemark-log/tidemark/runtime/host"
)

func newWebCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "web",
		Short: "Print a link that opens the web page, signed in",
		Long: `Print a link that opens the web page, signed in with your token. Without TLS, the
port must first prove that it is your server's. The link then has a pass in place
of the token, which is good until that server stops.`,
		Args: names(0, 0),
	}
	given := cmd.Flags().String("url", "", "the gateway's `URL` (default $TIDEMARK_URL or http://"+defaultHTTP+", with https if $TIDEMARK_CA is set)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		scheme := "http://"
		if os.Getenv("TIDEMARK_CA") != "" {
			scheme = "https://"
		}
		text := cmp.Or(*given, os.Getenv("TIDEMARK_URL"), scheme+defaultHTTP)
		address, err := url.Parse(text)
		if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
			return usagef("the URL %q must be like http://HOST:7601 or https://HOST:7601; check --url and TIDEMARK_URL", text)
		}
		return printLink(cmd.Context(), address)
	}
	return cmd
}

func printLink(ctx context.Context, address *url.URL) error {
	const patience = 30 * time.Second
	token, err := host.Token()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	link, err := gateway.Link(ctx, address, token)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(stdout, link)
	return err
}
