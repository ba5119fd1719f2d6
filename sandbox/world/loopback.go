package world

import (
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"time"

	"github.com/procura/procura/gateway"
)

// A Server is one part of a world that listens on loopback.
type Server struct {
	Name string
	URL  *url.URL
}

// listen serves a part on a free port until the world stops.
func (w *World) listen(name string, part http.Handler) (*url.URL, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	server := &http.Server{Handler: part, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // A failure shows in the next request.
	w.closers = append(w.closers, server.Close)
	origin := &url.URL{Scheme: "http", Host: listener.Addr().String()}
	w.Servers = append(w.Servers, Server{name, origin})
	return origin, nil
}

// overLoopback serves a part, and returns the way to it. That leads to its port
// alone, whatever host a request names.
func (w *World) overLoopback(name string, part http.Handler) (http.Handler, error) {
	origin, err := w.listen(name, part)
	return &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = origin.Scheme, origin.Host },
		Transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true},
	}, err
}

// startOnLoopback gives each part a port, with the guard as the bank's reverse proxy.
func (w *World) startOnLoopback(guard *gateway.Guard) (err error) {
	if w.network[pidHost], err = w.overLoopback("PID provider", w.provider); err != nil {
		return err
	}
	if w.network[platformHost], err = w.overLoopback("Platform", w.platform); err != nil {
		return err
	}
	origin, err := w.listen("Bank", w.Bank)
	if err != nil {
		return err
	}
	proxy, err := guard.Proxy(routes("bank"), map[string]gateway.Upstream{"bank": {URL: origin.String()}})
	if err != nil {
		return err
	}
	w.gateway, err = w.overLoopback("Gateway", proxy)
	return err
}
