package gateway

import (
	_ "embed"
	"net/http"
)

const describeRoute = "GET /v1/openapi.yaml"

//go:embed openapi.yaml
var description []byte

func describe(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/yaml")
	_, _ = w.Write(description) // A caller that has left needs no answer.
}
