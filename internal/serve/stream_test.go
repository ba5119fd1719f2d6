package serve

import (
	"bytes"
	"crypto/tls"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/procura/procura/internal/must"
)

// A shutClient speaks HTTP/2, and never opens its window for an answer.
type shutClient struct {
	*http2.Framer
	conn    *tls.Conn
	streams uint32
}

func (s *site) shutClient() *shutClient {
	config := s.client.Transport.(*http.Transport).TLSClientConfig.Clone()
	config.NextProtos = []string{"h2"}
	conn := must.Get(tls.Dial("tcp", s.room.Addr().String(), config))
	s.t.Cleanup(func() { conn.Close() })
	must.Get(io.WriteString(conn, http2.ClientPreface))
	c := &shutClient{Framer: http2.NewFramer(conn, conn), conn: conn}
	must.Get(0, c.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize}))
	return c
}

// ask announces a body of the given length, and sends none. Each of the lines is
// charged at over a kilobyte.
func (c *shutClient) ask(path string, length, lines int) {
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	fields := ":method POST,:scheme https,:authority a,:path " + path + ",content-length " + strconv.Itoa(length) + strings.Repeat(",a "+strings.Repeat("b", 1000), lines)
	for field := range strings.SplitSeq(fields, ",") {
		name, value, _ := strings.Cut(field, " ")
		must.Get(0, encoder.WriteField(hpack.HeaderField{Name: name, Value: value}))
	}
	// It may be dropped meanwhile.
	_ = c.WriteHeaders(http2.HeadersFrameParam{StreamID: 2*c.streams + 1, BlockFragment: block.Bytes(), EndHeaders: true, EndStream: length == 0})
	c.streams++
}

func TestAnswersThatAreNotTakenHoldBoundedMemory(t *testing.T) {
	s := newSite(t, true, time.Minute, func(r *room) { r.maxHeld = 1 << 20 })
	c := s.shutClient()
	for range 100 {
		c.ask("/", 0, 0)
		// Its head comes only when the handler has returned.
		for frame, err := c.ReadFrame(); err == nil && frame.Header().Type != http2.FrameHeaders; {
			frame, err = c.ReadFrame()
		}
	}
	wantDropped(t, c.conn)
	if got := s.post("/"); got != "2 4" {
		t.Errorf("a small call got %s", got)
	}
}

func TestAWholeRequestSheltersFewUnfinishedOnes(t *testing.T) {
	s := newSite(t, true, time.Minute, func(r *room) { r.maxGuests = 1 })
	defer close(s.proceed)
	c := s.shutClient()
	c.ask("/wait", 0, 0)
	<-s.arrived
	for range 12 {
		c.ask("/", 1, 200)
	}
	s.await("they have all begun", func(r *room) bool { return r.held > 12*200*(1000+lineBytes) })
	if got := s.post("/"); got != "2 4" {
		t.Errorf("a newcomer got %s", got)
	}
}

func TestAClientThatStopsReadingMakesWay(t *testing.T) {
	for want, http2 := range map[string]bool{"1 4": false, "2 4": true} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, http2, time.Minute, func(r *room) { r.maxGuests = 1 })
			if http2 {
				s.shutClient().ask("/endless", 0, 0)
			} else {
				s.stall("GET /endless HTTP/1.1\r\nHost: a\r\n\r\n")
			}
			s.await("it is no longer spared", func(r *room) bool {
				for g := range r.guests {
					return g.awaiting == 1 && !g.awaitsAnswer(time.Time{})
				}
				return false
			})
			if got := s.post("/"); got != want {
				t.Errorf("a newcomer got %s", got)
			}
		})
	}
}
