package broker

import (
	"crypto/tls"
	"errors"
	"fmt"

	"github.com/nats-io/nats-server/v2/server"
)

// startEmbedded runs nats-server in this process, as an MQTT broker only.
func startEmbedded(options Options) (stop func(), err error) {
	settings, err := embeddedSettings(options)
	if err != nil {
		return nil, err
	}
	nats, err := server.NewServer(settings)
	if err != nil {
		return nil, fmt.Errorf("configure nats-server: %w", err)
	}
	stop = func() {
		nats.Shutdown()
		nats.WaitForShutdown()
	}
	nats.Start()
	if !nats.ReadyForConnections(startTimeout) {
		stop()
		return nil, errors.New("nats-server did not become ready; check that the port is free and Dir writable")
	}
	return stop, nil
}

func embeddedSettings(options Options) (*server.Options, error) {
	var secure *tls.Config
	if options.TLS {
		var err error
		if secure, err = serverTLS(options); err != nil {
			return nil, err
		}
	}
	// The defaults of 2 s drop honest clients on a busy machine.
	patience := startTimeout.Seconds()
	settings := &server.Options{
		ServerName:  "testrig",
		Host:        loopback,
		DontListen:  true, // for the NATS protocol
		NoLog:       true,
		NoSigs:      true,
		JetStream:   true, // holds the MQTT sessions
		StoreDir:    options.stateDir(),
		Username:    options.Username,
		Password:    options.Password,
		AuthTimeout: patience,
		MQTT: server.MQTTOpts{
			Host: loopback, Port: options.Port,
			TLSConfig: secure, TLSTimeout: patience, AuthTimeout: patience,
		},
	}
	if options.WebSocket {
		// MQTT over WebSocket works only while the bare listener is open too.
		settings.MQTT.Port = server.RANDOM_PORT
		settings.Websocket = server.WebsocketOpts{
			Host: loopback, Port: options.Port,
			TLSConfig: secure, NoTLS: secure == nil, HandshakeTimeout: startTimeout,
		}
	}
	return settings, nil
}
