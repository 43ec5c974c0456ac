package security

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	authorityName = "ca"
	authorityLife = 10 * 365 * 24 * time.Hour
	// nodeLife is the most that macOS accepts of a server's certificate.
	nodeLife = 825 * 24 * time.Hour
	// backdating allows for a machine whose clock is behind.
	backdating = time.Hour
)

// hostName is also safe as the name of a file.
var hostName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_-]*(\.[A-Za-z0-9_-]+)*$`)

// A Pair is the files of a certificate and its key.
type Pair struct {
	Cert, Key string
	// Kept means that they were there already.
	Kept bool
}

func pairIn(dir, name string) Pair {
	return Pair{Cert: filepath.Join(dir, name+".pem"), Key: filepath.Join(dir, name+"-key.pem")}
}

// Issue sees to it that dir has a CA, and a certificate from it for each node,
// good for its name, loopback and the hosts. It overwrites nothing. The CA's
// pair comes first, and after an error the pairs are those that were done.
func Issue(dir string, nodes, hosts []string) (done []Pair, err error) {
	if err := checkNames(nodes, hosts); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	files := pairIn(dir, authorityName)
	if files.Kept, err = files.exists(); err != nil {
		return nil, err
	}
	if !files.Kept {
		// A second CA beside the certificates of a first would split the cluster.
		for _, node := range nodes {
			if found, err := pairIn(dir, node).exists(); found || err != nil {
				return nil, fmt.Errorf("%s has files for %s but no CA; bring back %s and %s, or use another directory", dir, node, files.Cert, files.Key)
			}
		}
		if err := files.create(authorityTemplate(), nil); err != nil {
			return nil, err
		}
	}
	authority, err := readKeyPair(files.Cert, files.Key)
	if err != nil {
		return nil, err
	}
	done = append(done, files)
	for _, node := range nodes {
		pair := pairIn(dir, node)
		if pair.Kept, err = pair.exists(); pair.Kept {
			err = pair.serves(files.Cert, hosts)
		} else if err == nil {
			err = pair.create(nodeTemplate(node, hosts), &authority)
		}
		if err != nil {
			return done, err
		}
		done = append(done, pair)
	}
	return done, nil
}

func checkNames(nodes, hosts []string) error {
	for _, node := range nodes {
		if lower := strings.ToLower(node); lower == authorityName || strings.HasSuffix(lower, "-key") {
			return fmt.Errorf("node: the files of %q would be taken for the CA's or for a key; choose another name", node)
		}
		if !hostName.MatchString(node) {
			return fmt.Errorf("node: %q is not a name of letters, digits, dots, hyphens and underscores", node)
		}
	}
	for _, host := range hosts {
		if net.ParseIP(host) == nil && !hostName.MatchString(strings.TrimPrefix(host, "*.")) {
			return fmt.Errorf("host: %q is not a DNS name or an IP address, without a port", host)
		}
	}
	return nil
}

func template(name string, life time.Duration) *x509.Certificate {
	start := time.Now().Add(-backdating)
	return &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotBefore: start, NotAfter: start.Add(life), BasicConstraintsValid: true}
}

func authorityTemplate() *x509.Certificate {
	t := template("Allot CA "+rand.Text()[:8], authorityLife)
	t.IsCA, t.MaxPathLenZero, t.KeyUsage = true, true, x509.KeyUsageCertSign
	return t
}

func nodeTemplate(node string, hosts []string) *x509.Certificate {
	t := template(node, nodeLife)
	t.KeyUsage, t.ExtKeyUsage = x509.KeyUsageDigitalSignature, []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	for _, host := range slices.Compact(slices.Sorted(slices.Values(append([]string{node, "localhost", "127.0.0.1", "::1"}, hosts...)))) {
		if ip := net.ParseIP(host); ip != nil {
			t.IPAddresses = append(t.IPAddresses, ip)
		} else {
			t.DNSNames = append(t.DNSNames, host)
		}
	}
	return t
}

// exists fails if only one of the files does.
func (p Pair) exists() (bool, error) {
	_, certErr := os.Lstat(p.Cert)
	_, keyErr := os.Lstat(p.Key)
	if errors.Is(certErr, fs.ErrNotExist) && errors.Is(keyErr, fs.ErrNotExist) {
		return false, nil
	}
	if err := errors.Join(certErr, keyErr); err != nil {
		return false, fmt.Errorf("want both of %s and %s, or neither: %w", p.Cert, p.Key, err)
	}
	return true, nil
}

// serves checks that a pair that is kept will do for what was asked.
func (p Pair) serves(authority string, hosts []string) error {
	id, err := readIdentity(Files{Cert: p.Cert, Key: p.Key, CA: authority})
	for _, host := range hosts {
		if err == nil {
			err = id.certificate.Leaf.VerifyHostname(host)
		}
	}
	if err != nil {
		return fmt.Errorf("%s is there already, and will not do: %w\nRemove it and %s to have new ones made", p.Cert, err, p.Key)
	}
	return nil
}

// create signs with the new key itself if there is no authority.
func (p Pair) create(t *x509.Certificate, authority *tls.Certificate) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	if authority == nil {
		authority = &tls.Certificate{Leaf: t, PrivateKey: key}
	}
	certDER, err := x509.CreateCertificate(rand.Reader, t, authority.Leaf, key.Public(), authority.PrivateKey)
	if err != nil {
		return err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	if err := writeNew(p.Key, 0o600, &pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}); err != nil {
		return err
	}
	if err := writeNew(p.Cert, 0o644, &pem.Block{Type: "CERTIFICATE", Bytes: certDER}); err != nil {
		return errors.Join(err, os.Remove(p.Key))
	}
	return nil
}

func writeNew(path string, mode fs.FileMode, block *pem.Block) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	if err := errors.Join(pem.Encode(file, block), file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
