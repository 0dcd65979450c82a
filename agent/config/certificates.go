package config

import (
	"crypto/tls"
	"fmt"
	"os/exec"
	"slices"

	"github.com/cellpost/cellpost/agent/link"
	"github.com/cellpost/cellpost/agent/textfile"
)

func (c *Config) files() []*string {
	paths := []*string{&c.MQTT.CAFile, &c.MQTT.CertFile, &c.MQTT.KeyFile, &c.Fallback.CAFile, &c.HTTP.CertFile, &c.HTTP.KeyFile}
	for i := range c.TwoWay {
		paths = append(paths, &c.TwoWay[i].CAFile)
	}
	return paths
}

// Files lists the certificates and keys that the settings name, each once.
func (c *Config) Files() (named []string) {
	for _, path := range c.files() {
		if *path != "" && !slices.Contains(named, *path) {
			named = append(named, *path)
		}
	}
	return named
}

// CheckFiles reports a certificate, key or program that cannot be used. It is apart from
// Load, since a running gateway waits for such a file to be mended.
func (c *Config) CheckFiles() error {
	credentials, key, err := c.MQTT.credentials()
	if err == nil {
		key = "mqtt.ca_file"
		if _, err = (link.Credentials{CA: credentials.CA}).TLS(); err == nil {
			key = "mqtt.cert_file"
			_, err = credentials.TLS()
		}
	}
	if command := c.Board.PowerCycleCommand; err == nil && len(command) > 0 {
		key = "board.power_cycle_command"
		if _, err = exec.LookPath(command[0]); err != nil {
			err = fmt.Errorf("%w; give the program and each argument as entries of their own", err)
		}
	}
	if err == nil {
		key, err = c.checkWebFiles()
	}
	if err != nil {
		return Mistakes{{File: c.Path, Line: c.lines[key], Key: key, Message: err.Error()}}
	}
	return nil
}

func (c *Config) checkWebFiles() (key string, err error) {
	for _, route := range c.TwoWay {
		if _, err := trust(route.CAFile); err != nil {
			return "two_way.ca_file", err
		}
	}
	if _, err := c.Fallback.Trust(); err != nil {
		return "fallback.ca_file", err
	}
	_, err = c.HTTP.TLS()
	return "http.cert_file", err
}

// Credentials reads the files that [mqtt] names.
func (m MQTT) Credentials() (link.Credentials, error) {
	credentials, _, err := m.credentials()
	return credentials, err
}

func (m MQTT) credentials() (credentials link.Credentials, failedKey string, err error) {
	credentials = link.Credentials{Username: m.Username, Password: m.Password}
	for _, file := range []struct {
		key, path string
		content   *string
	}{
		{"mqtt.ca_file", m.CAFile, &credentials.CA},
		{"mqtt.cert_file", m.CertFile, &credentials.Certificate},
		{"mqtt.key_file", m.KeyFile, &credentials.Key},
	} {
		if file.path == "" {
			continue
		}
		content, err := textfile.Read(file.path)
		if err == nil && len(content) == 0 {
			err = fmt.Errorf("%s is empty", file.path)
		}
		if err != nil {
			return credentials, file.key, err
		}
		*file.content = string(content)
	}
	return credentials, "", nil
}

// trust reads the authorities of a ca_file; without one, they are the system's.
func trust(caFile string) (*tls.Config, error) { return tlsOf(MQTT{CAFile: caFile}) }

func tlsOf(files MQTT) (*tls.Config, error) {
	credentials, err := files.Credentials()
	if err != nil {
		return nil, err
	}
	return credentials.TLS()
}

// Trust reads ca_file.
func (f Fallback) Trust() (*tls.Config, error) { return trust(f.CAFile) }

// TLS reads the server's certificate. It is nil for plain HTTP.
func (h HTTP) TLS() (*tls.Config, error) {
	if h.CertFile == "" {
		return nil, nil
	}
	return tlsOf(MQTT{CertFile: h.CertFile, KeyFile: h.KeyFile})
}
