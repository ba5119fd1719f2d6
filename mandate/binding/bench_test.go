package binding_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/mandate/binding"
)

const typicalBody = `{"amount":"42.50","currency":"EUR","creditorAccount":{"iban":"` + water + `"},"debtorAccount":{"iban":"` + maria + `"},` +
	`"creditorName":"Municipal Water Company","creditorAddress":{"streetName":"Brunnenstrasse","buildingNumber":"12","townName":"Berlin","postCode":"10119","country":"DE"},` +
	`"endToEndIdentification":"2f1c7a9e-0b64-4d1d-9c35","remittanceInformationUnstructured":"Invoice 2026-0417, water, third quarter"}`

// BenchmarkRead parses, hashes and reads. Each format's throughput should hold
// as the body grows.
func BenchmarkRead(b *testing.B) {
	run := func(name string, r *binding.Reader, text string) {
		b.Run(name, func(b *testing.B) {
			header, body, params := contentType(r.Format().MediaType()), []byte(text), []string{"acc-1"}
			b.SetBytes(int64(len(body)))
			b.ReportAllocs()
			for b.Loop() {
				must.Get(r.Read(must.Get(binding.ReadHTTP("POST", "/accounts/acc-1/payments", header, body, r.Format())), params))
			}
		})
	}
	run("typical", jsonReader, typicalBody)
	for _, size := range []int{16 << 10, binding.MaxBodyBytes} {
		fill := func(format string) string {
			var text strings.Builder
			for i := 0; text.Len() < size-1024; i++ {
				fmt.Fprintf(&text, format, i*7919%1000003)
			}
			return text.String()
		}
		run(fmt.Sprint("json/", size), jsonReader, "{"+fill(`"amount%d":1.5,`)+jsonBody[1:])
		run(fmt.Sprint("form/", size), formReader, fill("amount%d=1.5&")+formBody)
		run(fmt.Sprint("xml/", size), xmlReader, strings.Replace(xmlBody, "<Tx>", fill("<Note>%d</Note>")+"<Tx>", 1))
	}
}
