package laptop

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/cellpost/cellpost/agent/backend"
	"github.com/cellpost/cellpost/agent/link"
	"github.com/cellpost/cellpost/agent/reach"
	"github.com/cellpost/cellpost/agent/textfile"
)

// passwordVariable stands in for a flag, which every user of the machine could read.
const passwordVariable = "CELLPOST_PASSWORD"

// Login are the flags that lead to a broker.
type Login struct {
	Broker       []string `group:"Broker" sep:"none" placeholder:"URL" help:"mqtt://, mqtts://, ws:// or wss://. Repeat it for each node of a cluster."`
	Username     string   `group:"Broker" placeholder:"NAME" help:"The user at the broker, in place of the URL's."`
	PasswordFile string   `group:"Broker" placeholder:"FILE" help:"Holds the password (default: the variable CELLPOST_PASSWORD)."`
	CAFile       string   `group:"Broker" name:"ca-file" placeholder:"FILE" help:"Trust this authority in place of the system's."`
	CertFile     string   `group:"Broker" placeholder:"FILE" help:"A client certificate, with --key-file."`
	KeyFile      string   `group:"Broker" placeholder:"FILE" help:"That certificate's key."`
	ALPN         string   `group:"Broker" name:"alpn" placeholder:"NAME" help:"For a broker on port 443."`
	TopicPrefix  string   `group:"Broker" placeholder:"PREFIX" help:"The gateways' mqtt.topic_prefix (default: cellpost)."`
}

func (l Login) options(deviceID string) (options backend.Options, err error) {
	if len(l.Broker) == 0 {
		return options, errors.New("give --broker URL, such as mqtts://broker.example.com")
	}
	options = backend.Options{Brokers: l.Broker, Username: l.Username, TopicPrefix: l.TopicPrefix, DeviceID: deviceID}
	if options.Password, err = l.password(); err != nil {
		return options, err
	}
	for _, text := range l.Broker {
		broker, ok := reach.ParseBroker(text)
		if !ok {
			return options, errors.New("--broker must be a URL such as mqtts://host:8883, with the scheme mqtt, mqtts, ws or wss") // unquoted: it may hold a password
		}
		if options.Password != "" && l.Username == "" && broker.User.Username() == "" {
			return options, fmt.Errorf("%s holds a password, but there is no user; give --username, or do without it", cmp.Or(l.PasswordFile, passwordVariable))
		}
		if l.CAFile+l.CertFile+l.KeyFile+l.ALPN != "" && !reach.Encrypted(broker.Scheme) {
			return options, fmt.Errorf("%s:// is not encrypted, yet there are flags for TLS; use mqtts:// or wss://", broker.Scheme)
		}
	}
	options.TLS, err = l.tls()
	return options, err
}

func (l Login) password() (string, error) {
	if l.PasswordFile == "" {
		return os.Getenv(passwordVariable), nil
	}
	text, err := readFlagFile("--password-file", l.PasswordFile)
	password := strings.Trim(text, "\r\n")
	if strings.ContainsAny(password, "\r\n") {
		return "", fmt.Errorf("--password-file: %s has several lines; it must hold the password alone", l.PasswordFile)
	}
	return password, err
}

func (l Login) tls() (*tls.Config, error) {
	authority, authorityErr := readFlagFile("--ca-file", l.CAFile)
	certificate, certificateErr := readFlagFile("--cert-file", l.CertFile)
	key, keyErr := readFlagFile("--key-file", l.KeyFile)
	if err := errors.Join(authorityErr, certificateErr, keyErr); err != nil {
		return nil, err
	}
	config, err := link.Credentials{CA: authority, Certificate: certificate, Key: key}.TLS()
	if err == nil && l.ALPN != "" {
		config.NextProtos = []string{l.ALPN}
	}
	return config, err
}

// readFlagFile returns "" for a flag that was not given.
func readFlagFile(flag, path string) (string, error) {
	if path == "" {
		return "", nil
	}
	text, err := textfile.Read(path)
	if err != nil {
		return "", fmt.Errorf("%s: %w", flag, err)
	}
	if strings.TrimSpace(string(text)) == "" {
		return "", fmt.Errorf("%s: %s is empty", flag, path)
	}
	return string(text), nil
}
