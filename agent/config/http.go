package config

import (
	"net"
	"strconv"
	"strings"

	"github.com/cellpost/cellpost/agent/reach"
)

// Fallback is [fallback].
type Fallback struct {
	URL    string   `toml:"url" secret:"url"`
	Token  string   `toml:"token" secret:"all"`
	After  Duration `toml:"after"`
	CAFile string   `toml:"ca_file"`
}

// HTTP is [http].
type HTTP struct {
	Listen   string `toml:"listen"`
	Token    string `toml:"token" secret:"all"`
	CertFile string `toml:"cert_file"`
	KeyFile  string `toml:"key_file"`
}

func (c *checker) token(key string, value *string) {
	*value = strings.TrimSpace(*value)
	c.require(!strings.ContainsFunc(*value, func(r rune) bool { return r <= ' ' || r > '~' }), key, "must be ASCII without spaces, to fit in a header")
}

func (c *checker) checkFallback() {
	f := &c.Fallback
	c.token("fallback.token", &f.Token)
	if f.URL = strings.TrimSpace(f.URL); f.URL != "" {
		address, err := reach.ParseURL(f.URL)
		if err != nil {
			c.require(false, "fallback.url", err.Error())
			return
		}
		c.require(address.User == nil || f.Token == "", "fallback.url", "holds a user, and there is a token too; keep one")
	}
}

func (c *checker) checkHTTP() {
	h := &c.HTTP
	c.token("http.token", &h.Token)
	c.require(h.CertFile == "" || h.KeyFile != "", "http.cert_file", "needs key_file too")
	c.require(h.KeyFile == "" || h.CertFile != "", "http.key_file", "needs cert_file too")
	if h.Listen = strings.TrimSpace(h.Listen); h.Listen != "" {
		_, port, _ := net.SplitHostPort(h.Listen)
		number, err := strconv.ParseUint(port, 10, 16)
		c.require(err == nil && number > 0, "http.listen", `must be an address and a port, such as "127.0.0.1:8470"`)
		c.require(h.Token != "", "http.listen", "needs http.token, or anyone who reaches it could send messages")
	}
}
