package data_test

import (
	"errors"
	"testing"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

func TestReadMemoRefusesANewerFormatOfAnyShape(t *testing.T) {
	var memo struct{ Name string }
	read := func(text string) error {
		return data.ReadMemo(&nodes.Request{Prior: &nodes.Prior{Memo: []byte(text)}}, 1, &memo)
	}
	if err := read(`{"version": 2, "name": []}`); !errors.As(err, new(*nodes.Refusal)) {
		t.Errorf("a newer format gave %v", err)
	}
	if err := read(`{"version": 1, "name": []}`); err == nil {
		t.Error("a damaged memo was read")
	}
	if err := read(`{"version": 1, "name": "a"}`); err != nil || memo.Name != "a" {
		t.Errorf("got %+v, %v", memo, err)
	}
}
