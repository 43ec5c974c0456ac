package security

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
)

// An identity is a node's certificate, and the authorities that it trusts. It is immutable.
type identity struct {
	certificate tls.Certificate
	authorities *x509.CertPool
}

// ReadAuthorities reads a PEM file of one or more CA certificates.
func ReadAuthorities(path string) (*x509.CertPool, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM([]byte(text)) {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return pool, nil
}

func readKeyPair(certPath, keyPath string) (pair tls.Certificate, err error) {
	cert, err := readText(certPath)
	if err != nil {
		return pair, err
	}
	key, err := readText(keyPath)
	if err != nil {
		return pair, err
	}
	if pair, err = tls.X509KeyPair([]byte(cert), []byte(key)); err != nil {
		return pair, fmt.Errorf("%s and %s: %w", certPath, keyPath, err)
	}
	return pair, nil
}

// readIdentity refuses a certificate that the other nodes would.
func readIdentity(files Files) (_ *identity, err error) {
	var id identity
	if id.authorities, err = ReadAuthorities(files.CA); err != nil {
		return nil, fmt.Errorf("tls-ca: %w", err)
	}
	if id.certificate, err = readKeyPair(files.Cert, files.Key); err != nil {
		return nil, fmt.Errorf("tls-cert and tls-key: %w", err)
	}
	chain := make([]*x509.Certificate, len(id.certificate.Certificate))
	for i, der := range id.certificate.Certificate {
		if chain[i], err = x509.ParseCertificate(der); err != nil {
			return nil, fmt.Errorf("tls-cert: %s: %w", files.Cert, err)
		}
	}
	for _, usage := range []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth} {
		if err := id.verify(chain, usage); err != nil {
			return nil, fmt.Errorf("tls-cert: %s must be valid under %s, for both server and client use: %w", files.Cert, files.CA, err)
		}
	}
	return &id, nil
}

func (id *identity) verify(chain []*x509.Certificate, usage x509.ExtKeyUsage) error {
	if len(chain) == 0 {
		return errors.New("there is no certificate")
	}
	options := x509.VerifyOptions{Roots: id.authorities, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{usage}}
	for _, intermediate := range chain[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	_, err := chain[0].Verify(options)
	return err
}

// ForClients configures the API's listener, and follows reloads. It needs [Credentials.HasTLS], as do the next two.
func (c *Credentials) ForClients() *tls.Config {
	return &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &c.identity.Load().certificate, nil },
	}
}

// FromPeer configures one connection that another node has made.
func (c *Credentials) FromPeer() *tls.Config {
	id := c.identity.Load()
	return &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{id.certificate}, SessionTicketsDisabled: true,
		ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: id.authorities,
	}
}

// ToPeer configures one connection to another node. It checks the chain and not
// the name: addresses change, and the greeting says which node has answered.
func (c *Credentials) ToPeer() *tls.Config {
	id := c.identity.Load()
	return &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{id.certificate},
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			return id.verify(state.PeerCertificates, x509.ExtKeyUsageServerAuth)
		},
	}
}
