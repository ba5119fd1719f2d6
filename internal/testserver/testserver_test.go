package testserver

import (
	"testing"

	"github.com/procura/procura/internal/must"
)

func TestRedisKeepsItsDataThroughAKill(t *testing.T) {
	t.Parallel()
	s := Redis(t)
	must.Succeed(t, s.Do("SET", "k", "v").Err())
	s.Kill()
	if s.Do("PING").Err() == nil {
		t.Fatal("a killed server answers")
	}
	s.Start()
	if got := s.Do("GET", "k"); got.Val() != "v" {
		t.Fatal(got)
	}
}

func TestPostgresKeepsItsDataThroughAKill(t *testing.T) {
	t.Parallel()
	s := Postgres(t)
	s.SQL("CREATE TABLE kept ()")
	s.Kill()
	s.Start()
	s.SQL("DROP TABLE kept")
}
