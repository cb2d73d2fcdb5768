// Staging runs the stack once, under the stack's own names.
package staging

import "example.com/stack/shop"

name: "staging"

_version: *"1.5.0" | string @tag(version)

nodes: (shop.#Stack & {environment: name, region: "eu", version: _version}).nodes
