package terraform

import (
	"encoding/json"
	"sync"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/tf"
)

// A memory is what the driver learns about nodes during one command.
type memory struct {
	mu sync.Mutex
	recollection
}

type recollection struct {
	// Founders gives, by lineage, the node that began a state. That node's plan came too
	// early to claim the lineage.
	Founders map[string]founder `json:"founders"`
	// Readings gives, by ID, those of a node's first plan, which came before any write.
	Readings map[string]tf.Readings `json:"readings"`
}

type founder struct{ Environment, ID, Node string }

// learn keeps what it knew already.
func (m *memory) learn(news recollection) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.Founders, m.Readings = withNew(m.Founders, news.Founders), withNew(m.Readings, news.Readings)
}

func withNew[V any](known, news map[string]V) map[string]V {
	if known == nil {
		known = map[string]V{}
	}
	for key, value := range news {
		if _, has := known[key]; !has {
			known[key] = value
		}
	}
	return known
}

func (m *memory) founderOf(lineage string) (founder, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f, found := m.Founders[lineage]
	return f, found
}

func (m *memory) readingsOf(id string) (tf.Readings, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	readings, found := m.Readings[id]
	return readings, found
}

// Recollect implements runner.Recollector.
func (m *memory) Recollect(id string) json.RawMessage {
	m.mu.Lock()
	defer m.mu.Unlock()
	part := recollection{Founders: m.Founders}
	if readings, found := m.Readings[id]; found {
		part.Readings = map[string]tf.Readings{id: readings}
	}
	return json.RawMessage(data.Text(part))
}

// Remind implements runner.Recollector.
func (m *memory) Remind(text json.RawMessage) {
	var news recollection
	if json.Unmarshal(text, &news) == nil {
		m.learn(news)
	}
}
