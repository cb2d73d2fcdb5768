package tf

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"

	"filippo.io/age"
)

// sealWork is scrypt's work factor. A key is made of secrets that may be weak, so
// guessing should cost; but several nodes may each unseal in one command.
const sealWork = 15

// seal compresses and encrypts text, for whoever can derive the same key.
func seal(text []byte, key string) ([]byte, error) {
	recipient, err := age.NewScryptRecipient(key)
	if err != nil {
		return nil, err
	}
	recipient.SetWorkFactor(sealWork)
	var sealed bytes.Buffer
	encrypted, err := age.Encrypt(&sealed, recipient)
	if err != nil {
		return nil, err
	}
	zipped := gzip.NewWriter(encrypted)
	_, err = zipped.Write(text)
	err = errors.Join(err, zipped.Close(), encrypted.Close())
	return sealed.Bytes(), err
}

func unseal(sealed []byte, key string) ([]byte, error) {
	identity, err := age.NewScryptIdentity(key)
	if err != nil {
		return nil, err
	}
	identity.SetMaxWorkFactor(sealWork)
	decrypted, err := age.Decrypt(bytes.NewReader(sealed), identity)
	if err != nil {
		return nil, err
	}
	zipped, err := gzip.NewReader(decrypted)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(zipped, 4*maxSourceBytes))
}
