package broker

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"time"
)

const (
	caFile         = "ca.pem"
	serverCertFile = "server.pem"
	serverKeyFile  = "server.key"
	clientCertFile = "client.pem"
	clientKeyFile  = "client.key"
)

// identity is a certificate with its key.
type identity struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// writeCertificates makes an authority, a server and a client. Only the
// server's dates can be wrong, so that a test of clocks has one cause.
func writeCertificates(dir string, serverNotBefore time.Time) error {
	if serverNotBefore.IsZero() {
		serverNotBefore = time.Now().Add(-time.Hour)
	}
	always := time.Unix(0, 0)
	authority, err := issue(nil, &x509.Certificate{
		Subject:               pkix.Name{CommonName: "cellpost test authority"},
		NotBefore:             always,
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	})
	if err != nil {
		return err
	}
	server, err := issue(authority, &x509.Certificate{
		Subject:     pkix.Name{CommonName: "localhost"},
		NotBefore:   serverNotBefore,
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.ParseIP(loopback)},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	})
	if err != nil {
		return err
	}
	client, err := issue(authority, &x509.Certificate{
		Subject:     pkix.Name{CommonName: "cellpost test client"},
		NotBefore:   always,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	if err != nil {
		return err
	}
	if err := writePEM(dir, caFile, "CERTIFICATE", authority.certificate.Raw); err != nil {
		return err
	}
	if err := server.write(dir, serverCertFile, serverKeyFile); err != nil {
		return err
	}
	return client.write(dir, clientCertFile, clientKeyFile)
}

// issue makes a key and a certificate for it, self-signed if issuer is nil.
func issue(issuer *identity, template *x509.Certificate) (*identity, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	if issuer == nil {
		issuer = &identity{template, key}
	}
	template.NotAfter = time.Now().AddDate(50, 0, 0)
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.certificate, key.Public(), issuer.key)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.ParseCertificate(der)
	return &identity{certificate, key}, err
}

func (i *identity) write(dir, certFile, keyFile string) error {
	key, err := x509.MarshalPKCS8PrivateKey(i.key)
	if err != nil {
		return err
	}
	if err := writePEM(dir, keyFile, "PRIVATE KEY", key); err != nil {
		return err
	}
	return writePEM(dir, certFile, "CERTIFICATE", i.certificate.Raw)
}

func writePEM(dir, name, kind string, der []byte) error {
	return os.WriteFile(filepath.Join(dir, name), pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600)
}

func serverTLS(options Options) (*tls.Config, error) {
	pair, err := tls.LoadX509KeyPair(filepath.Join(options.Dir, serverCertFile), filepath.Join(options.Dir, serverKeyFile))
	if err != nil {
		return nil, err
	}
	config := &tls.Config{Certificates: []tls.Certificate{pair}}
	if options.ClientCerts {
		authority, err := os.ReadFile(filepath.Join(options.Dir, caFile))
		if err != nil {
			return nil, err
		}
		config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
		config.ClientCAs.AppendCertsFromPEM(authority)
	}
	return config, nil
}
