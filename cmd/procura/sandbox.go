package main

import (
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"

	"github.com/procura/procura/internal/serve"
	"github.com/procura/procura/sandbox"
)

func sandboxCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sandbox",
		Short: "Watch an agent try to pay, live, at a pretend bank",
		Long: `Serve a pretend bank behind the real gateway, with a test wallet, a playground, a
live page for each mandate, and an MCP endpoint at /mcp for your assistant.

It needs no set-up, contacts no other host, and keeps nothing once it stops.`,
		Example: `  procura sandbox
  procura sandbox --public --proxied --url https://sandbox.example`,
		Args: cobra.NoArgs,
	}
	cmd.AddCommand(sandboxRunCommand())
	var options sandbox.Options
	address := cmd.Flags().String("listen", "127.0.0.1:4400", "the `address` to serve on")
	cmd.Flags().BoolVar(&options.Public, "public", false, "ration what each visitor's address may do")
	cmd.Flags().BoolVar(&options.Proxied, "proxied", false, "take visitors' addresses from the end of X-Forwarded-For")
	cmd.Flags().StringVar(&options.URL, "url", "", "the `origin` at which visitors reach it (default: http and the host they ask for)")

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		debug.SetMemoryLimit(min(debug.SetMemoryLimit(-1), sandbox.MemoryLimit))
		options.Logger = newLogger(cmd)
		site, err := sandbox.New(cmd.Context(), options)
		if err != nil {
			return fmt.Errorf("--url: %w", err)
		}
		server, err := serve.Listen(*address, nil, options.Logger)
		if err == nil {
			server.Limit(sandbox.MaxConnections)
			server.Announce(cmd.ErrOrStderr())
			err = server.Run(cmd.Context(), site, 10*time.Second)
		} else {
			err = fmt.Errorf("%w; choose another address with --listen", err)
		}
		if err = errors.Join(err, site.Close()); err != nil {
			return failure{err}
		}
		return nil
	}
	return cmd
}
