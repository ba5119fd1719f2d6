package redis

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/procura/procura/internal/textfile"
	"github.com/procura/procura/store/internal/remote"
)

// A target is a parsed URL. The driver's own URL options are not offered,
// because several of them (retries, reads from replicas) would be unsafe.
type target struct {
	options redis.UniversalOptions
	vouched bool
}

func parseURL(raw string) (*target, error) {
	scheme, authority, rest, err := remote.SplitURL(raw)
	if err != nil {
		return nil, err
	}
	transport, kind, _ := strings.Cut(scheme, "+")
	if transport != "redis" && transport != "rediss" || kind != "" && kind != "cluster" && kind != "sentinel" {
		return nil, errors.New("the scheme must be redis or rediss, alone or with +cluster or +sentinel")
	}
	// net/url cannot read a list of hosts, and its errors quote the password.
	hosts := strings.LastIndex(authority, "@") + 1
	u, err := url.Parse("redis://" + authority[:hosts] + "host" + rest)
	if err != nil || u.Fragment != "" {
		return nil, errors.New("the URL is malformed: percent-encode special characters in the password and parameters")
	}
	query, err := parseQuery(u.RawQuery, transport == "rediss", kind == "sentinel")
	if err != nil {
		return nil, err
	}

	t := &target{options: defaults(), vouched: query.Has("durable")}
	o := &t.options
	o.IsClusterMode, o.MasterName = kind == "cluster", query.Get("master")
	o.SentinelUsername, o.SentinelPassword = query.Get("sentinel_user"), query.Get("sentinel_password")
	o.Username = u.User.Username()
	o.Password, _ = u.User.Password()
	if o.Addrs, err = parseHosts(authority[hosts:], kind); err != nil {
		return nil, err
	}
	if path := strings.Trim(u.Path, "/"); path != "" {
		if o.DB, err = strconv.Atoi(path); err != nil || o.DB < 0 || o.DB > 0 && o.IsClusterMode {
			return nil, errors.New("the path must be a database's number, and a Cluster has only 0")
		}
	}
	dialer := &net.Dialer{Timeout: remote.Timeout / 2}
	o.Dialer = dialer.DialContext
	if transport == "rediss" {
		if o.TLSConfig, err = tlsConfig(query); err != nil {
			return nil, err
		}
		o.Dialer = (&tls.Dialer{NetDialer: dialer, Config: o.TLSConfig}).DialContext
	}
	return t, nil
}

func defaults() redis.UniversalOptions {
	return redis.UniversalOptions{
		// By default the driver sends a command again when its connection
		// breaks, although the server may have run it.
		MaxRetries:            -1,
		DialerRetries:         1,
		ContextTimeoutEnabled: true,
		// Shorter than a call, which then outlasts one silent sentinel.
		ReadTimeout: remote.Timeout * 3 / 4,
		// Dialling includes asking the sentinels, and goes on in the background
		// when a call gives up. It must outlast two tries at a silent sentinel,
		// or the driver never turns to the next one.
		DialTimeout:              3 * remote.Timeout,
		ConnMaxIdleTime:          time.Minute,
		Protocol:                 2,
		PipelinePoolSize:         -1,
		WriteBufferSize:          128 << 10,
		DisableIdentity:          true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}
}

func parseQuery(raw string, secure, sentinel bool) (url.Values, error) {
	query, err := url.ParseQuery(raw)
	if err != nil {
		return nil, errors.New("the URL's parameters are malformed: percent-encode special characters")
	}
	known := []string{"durable"}
	if secure {
		known = append(known, "ca", "cert", "key", "server_name")
	}
	if sentinel {
		known = append(known, "master", "sentinel_user", "sentinel_password")
	}
	for name, values := range query {
		// The name is not quoted: it may be the end of a password that holds an &.
		if !slices.Contains(known, name) || len(values) > 1 {
			return nil, fmt.Errorf("the URL has an unknown or repeated parameter: this scheme takes %s", strings.Join(known, ", "))
		}
	}
	switch {
	case query.Has("durable") && query.Get("durable") != "vouched":
		return nil, errors.New("the parameter durable can only be durable=vouched")
	case sentinel && query.Get("master") == "":
		return nil, errors.New("a Sentinel URL needs ?master=NAME")
	}
	return query, nil
}

func parseHosts(list, kind string) (addrs []string, err error) {
	port := "6379"
	if kind == "sentinel" {
		port = "26379"
	}
	for entry := range strings.SplitSeq(list, ",") {
		u, err := url.Parse("redis://" + strings.TrimSpace(entry))
		if err != nil || u.Hostname() == "" {
			return nil, errors.New("each host in the URL must be NAME or NAME:PORT")
		}
		addrs = append(addrs, net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port)))
	}
	if kind == "" && len(addrs) > 1 {
		return nil, errors.New("several hosts need redis+cluster:// or redis+sentinel://")
	}
	return addrs, nil
}

func tlsConfig(query url.Values) (*tls.Config, error) {
	config := &tls.Config{ServerName: query.Get("server_name")}
	if query.Has("ca") {
		pem, err := readPEM(query, "ca")
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("ca: %s holds no PEM certificate", query.Get("ca"))
		}
	}
	if query.Has("cert") || query.Has("key") {
		certificate, certErr := readPEM(query, "cert")
		key, keyErr := readPEM(query, "key")
		pair, err := tls.X509KeyPair(certificate, key)
		if err := cmp.Or(certErr, keyErr, err); err != nil {
			return nil, fmt.Errorf("cert and key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func readPEM(query url.Values, name string) ([]byte, error) {
	pem, err := textfile.Read(query.Get(name), 4<<20)
	if err != nil {
		return nil, fmt.Errorf("%s=%s: %w", name, query.Get(name), err)
	}
	return pem, nil
}

// CheckURL finds the faults that [Open] would find in url before it connects.
func CheckURL(url string) error {
	_, err := parseURL(url)
	return err
}
