import OpenSSL
import Settings

extension Certificate {
  package var pin: Pin { Pin(digest: sha256(publicKeyInfo)) }
}
