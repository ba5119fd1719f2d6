package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os/user"

	"github.com/spf13/cobra"

	"github.com/procura/procura/internal/config"
	"github.com/procura/procura/internal/httpapi"
	"github.com/procura/procura/keys"
	"github.com/procura/procura/verifier/ledger"
	"github.com/procura/procura/verifier/trust"
)

// adminFlags say how to reach a gateway's admin API.
type adminFlags struct {
	config                *string
	url, tokenFile, tlsCA string
}

func newAdminFlags(cmd *cobra.Command) *adminFlags {
	f := &adminFlags{config: configFlag(cmd, gatewayFile)}
	cmd.Flags().StringVar(&f.url, "admin", "", "`URL` of the admin API (default: from the configuration file)")
	cmd.Flags().StringVar(&f.tokenFile, "token-file", "", "`file` with the admin token (default: from the configuration file)")
	cmd.Flags().StringVar(&f.tlsCA, "tls-ca", "", "`file` with more roots for the admin API's certificate")
	return f
}

// call makes one request. Whatever the API answers is a failure, not bad usage.
func (f *adminFlags) call(cmd *cobra.Command, method, path string, body, answer any) error {
	client, err := f.client()
	if err != nil {
		return err
	}
	defer client.HTTP.CloseIdleConnections()
	if err := client.Do(cmd.Context(), method, path, body, answer); err != nil {
		if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" {
			err = fmt.Errorf("%w; this command needs a running gateway", failed)
		}
		return remoteFailure(err)
	}
	return nil
}

func (f *adminFlags) client() (*httpapi.Client, error) {
	if f.url == "" || f.tokenFile == "" {
		if err := f.readConfig(); err != nil {
			return nil, fmt.Errorf("%w; or give --admin and --token-file", err)
		}
	}
	token, err := config.ReadSecret(f.tokenFile)
	if err != nil {
		return nil, err
	}
	client, err := clientTrusting(f.tlsCA)
	return &httpapi.Client{URL: f.url, Token: token, HTTP: client}, err
}

// clientTrusting accepts the system's roots and those in the file, if one is named.
func clientTrusting(tlsCA string) (*http.Client, error) {
	if tlsCA == "" {
		return trust.HTTPClient(nil)
	}
	roots, err := keys.LoadCertificates(tlsCA)
	if err != nil {
		return nil, err
	}
	return trust.HTTPClient(roots)
}

func (f *adminFlags) readConfig() error {
	settings, err := config.LoadGateway(*f.config)
	if err != nil {
		return err
	}
	admin := settings.Admin
	if admin == nil {
		return settings.File.Errorf("/admin", "is not set; add admin: {listen: 127.0.0.1:8081, token_file: admin.token} and restart the gateway")
	}
	scheme := "http://"
	if admin.TLS != nil {
		scheme, f.tlsCA = "https://", cmp.Or(f.tlsCA, settings.File.Path(admin.TLS.Certificate))
	}
	host, port, _ := net.SplitHostPort(admin.Listen)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "localhost"
	}
	f.url = cmp.Or(f.url, scheme+net.JoinHostPort(host, port))
	f.tokenFile = cmp.Or(f.tokenFile, settings.File.Path(admin.TokenFile))
	return nil
}

// noteFlags adds what the audit log records about a change.
func noteFlags(cmd *cobra.Command, note *ledger.Note) {
	cmd.Flags().StringVar(&note.Reason, "reason", "", "`text` for the audit log: why")
	cmd.Flags().StringVar(&note.Actor, "actor", "", "`name` for the audit log (default: your user name)")
	cmd.PreRun = func(*cobra.Command, []string) {
		if me, err := user.Current(); err == nil {
			note.Actor = cmp.Or(note.Actor, me.Username)
		}
	}
}
