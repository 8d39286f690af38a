package identity

import (
	"bytes"
	"crypto"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"

	"github.com/agentos/agentos/internal/disk"
)

const lifetime = 5 * time.Minute

// File is the name of the key in a state folder.
const File = "identity.key"

// A Signer holds a private key. It is safe for concurrent use.
type Signer struct {
	signer jose.Signer
	keys   []byte
}

// Load reads the Ed25519 key at path, a PKCS #8 PEM file. If there is none it
// creates one that only this user can read, and processes that race all get that one.
func Load(path string) (*Signer, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		text, err = create(path)
	}
	if err != nil {
		return nil, fmt.Errorf("load the identity key: %w", err)
	}
	s, err := Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s is %w: restore it, or remove it to get a new key", path, err)
	}
	return s, nil
}

// Parse reads a key as [NewKey] writes it.
func Parse(text []byte) (*Signer, error) {
	if block, _ := pem.Decode(text); block != nil {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes) // nil on failure
		if key, ok := parsed.(ed25519.PrivateKey); ok {
			return newSigner(key)
		}
	}
	return nil, errors.New("not an Ed25519 private key in PKCS #8 PEM")
}

// NewKey returns a new Ed25519 private key, in PKCS #8 PEM.
func NewKey() ([]byte, error) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), err
}

func create(path string) ([]byte, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	defer lock.Close()
	if text, err := os.ReadFile(path); !errors.Is(err, fs.ErrNotExist) {
		return text, err
	}
	text, err := NewKey()
	if err != nil {
		return nil, err
	}
	return text, disk.WriteWhole(path, func(w io.Writer) error { _, err := w.Write(text); return err })
}

func newSigner(private ed25519.PrivateKey) (*Signer, error) {
	key := jose.JSONWebKey{Key: private, Algorithm: string(jose.EdDSA), Use: "sig"}
	thumbprint, err := key.Thumbprint(crypto.SHA256)
	if err != nil {
		return nil, err
	}
	key.KeyID = base64.RawURLEncoding.EncodeToString(thumbprint)
	keys, err := json.Marshal(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{key.Public()}})
	if err != nil {
		return nil, err
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: key}, new(jose.SignerOptions).WithType("JWT"))
	if err != nil {
		return nil, err
	}
	return &Signer{signer, keys}, nil
}

// Sign returns a token that states c.
func (s *Signer) Sign(c Claims) (string, error) {
	now := time.Now()
	if c.Expires.IsZero() {
		c.Expires = now.Add(lifetime)
	}
	return jwt.Signed(s.signer).Claims(payload{
		Claims: jwt.Claims{
			Issuer: issuer, Subject: c.Agent + "@" + c.Definition, Audience: jwt.Audience{c.Tool}, ID: c.Key,
			IssuedAt: jwt.NewNumericDate(now), Expiry: jwt.NewNumericDate(c.Expires),
		},
		Tenant: c.Tenant, Caller: c.Caller, Run: c.Run, Task: c.Task, Args: c.Args,
	}).Serialize()
}

// Keys returns the public key as a JWKS document, which is all that a verifier needs.
func (s *Signer) Keys() []byte { return bytes.Clone(s.keys) }
