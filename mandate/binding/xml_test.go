package binding_test

import (
	"strings"
	"testing"
)

var xmlReader = compile(`"body":"xml","namespace":"urn:pain",
	"amount":{"value":"/Document/PmtInf/*/Tx/*/Amt/InstdAmt","unit":"decimal","currency":"/Document/PmtInf/*/Tx/*/Amt/InstdAmt/@Ccy"},
	"payee":{"account":"/Document/PmtInf/*/Tx/*/IBAN"},
	"owner":{"account":"/Document/PmtInf/*/Dbtr","check":"enrolment"},
	"require":[{"at":"/Document/PmtInf/*/Tx/*/Amt/EqvtAmt","is":"absent"}]`)

const (
	xmlAmount   = `<InstdAmt Ccy="EUR">42.50</InstdAmt>`
	xmlTransfer = `<Tx><Amt>` + xmlAmount + `</Amt><IBAN> ` + water + `</IBAN></Tx>`
	xmlBody     = `<?xml version="1.0" encoding="UTF-8"?>
<Document xmlns="urn:pain"><CtrlSum>0.01</CtrlSum>
  <PmtInf><Dbtr>` + maria + `</Dbtr>` + xmlTransfer + `</PmtInf>
</Document>`
)

func TestXML(t *testing.T) {
	const rest = " EUR to " + water + " from " + maria
	runVariants(t, xmlReader, xmlBody, []variant{
		{want: "4250" + rest},
		{new: "\ufeff", want: "4250" + rest},
		{old: "42.50", new: "\r\n 4&#50;.5 ", want: "4250" + rest},
		{old: "42.50", new: "<![CDATA[42.50]]>", want: "4250" + rest},
		{old: "<Tx>", new: `<!-- note --><x:Extra xmlns:x="urn:x"/><Tx>`, want: "4250" + rest},
		{old: xmlTransfer, new: xmlTransfer + xmlTransfer, want: "8500" + rest},
		{old: "</PmtInf>", new: "</PmtInf><PmtInf><Dbtr>other</Dbtr>" + xmlTransfer + "</PmtInf>", want: "8500" + rest + ",other"},

		{old: "</PmtInf>", new: "</PmtInf><PmtInf>" + xmlTransfer + "</PmtInf>", code: unmapped, want: "Dbtr is missing"},
		{old: "<Tx>", new: "<Tx/><Tx>", code: unmapped, want: "missing"},
		{old: "<Amt>", new: "<Amt><EqvtAmt/>", code: unmapped, want: "EqvtAmt is not allowed"},
		{old: "42.50", new: "<V>42.50</V>", code: unmapped, want: "must be a string"},

		{old: xmlAmount, new: xmlAmount + xmlAmount, code: malformed, want: `"InstdAmt" is repeated`},
		{old: "</Amt>", new: `<InstdAmt xmlns="urn:x" Ccy="EUR">900</InstdAmt></Amt>`, code: malformed, want: "another namespace"},
		{old: "</PmtInf>", new: `<Tx xmlns=""/></PmtInf>`, code: malformed, want: "another namespace"},
		{old: "</Amt>", new: `<instdAmt>900</instdAmt></Amt>`, code: malformed, want: "instdAmt"},
		{old: `"EUR"`, new: `"EUR" Ccy="KWD"`, code: malformed, want: "repeats"},
		{old: `"EUR"`, new: `"EUR" xmlns:x="urn:x" x:Ccy="KWD"`, code: malformed, want: "@Ccy"},
		{old: `"EUR"`, new: `"EUR" xmlns:Ccy="KWD"`, code: malformed, want: "@Ccy"},
		{old: `urn:pain`, new: `urn:pain.009`, code: malformed, want: "namespace"},
		{old: ` xmlns="urn:pain"`, code: malformed, want: "namespace"},
		{old: "42.50", new: "4<!-- -->2.50", code: malformed, want: "splits"},
		{old: "42.50", new: "4<![CDATA[2.50]]>", code: malformed, want: "splits"},
		{old: "42.50", new: "4<b/>2.50", code: malformed, want: "mixes"},
		{old: "42.50", new: "4<?x?>2.50", code: malformed, want: "processing instruction"},
		{old: "42.50", new: "&amount;", code: malformed, want: "well-formed"},
		{old: "<Document", new: `<!DOCTYPE Document [<!ENTITY a "900">]><Document`, code: malformed, want: "DTD"},
		{old: `"UTF-8"`, new: `"ISO-8859-1"`, code: malformed, want: "UTF-8"},
		{old: `="UTF-8"`, new: ` = "UTF-7"`, code: malformed, want: "UTF-8"},
		{old: "0.01", new: "\xe9", code: malformed, want: "UTF-8"},
		{old: "</Document>", new: "</Document><Document/>", code: malformed, want: "one root"},
		{old: "</Document>", new: "</Document>text", code: malformed, want: "outside"},
		{old: "</Document>", code: malformed, want: "well-formed"},
		{old: "0.01", new: strings.Repeat("<a>", 100_000), code: malformed, want: "deep"},
		{old: "<Tx", new: "<Tx" + strings.Repeat(` a=""`, 65), code: malformed, want: "attributes"},
	})
}

func TestXMLAllowList(t *testing.T) {
	r := compile(`"body":"xml","amount":{"value":"/D/Tx/*/Amt","unit":"minor","currency":"/D/Tx/*/Amt/@Ccy"},
		"payee":"none","owner":"none","fields":["/D/Hdr"]`)
	runVariants(t, r, `<D><Hdr><Any/></Hdr><Tx><Amt Ccy="EUR">1</Amt></Tx></D>`, []variant{
		{want: "1 EUR"},
		{old: "</Tx>", new: "<Fee/></Tx>", code: unmapped, want: "/D/Tx/Fee"},
		{old: "<Hdr>", new: `<Hdr xmlns="urn:x">`, code: unmapped, want: "/D/Hdr"},
	})
}

func TestAnAllowedElementCannotHideOneThatIsRead(t *testing.T) {
	r := compile(`"body":"xml","amount":{"value":"/Pay/Amt","unit":"decimal","currency":"/Pay/Amt/@Ccy"},"payee":{"account":"/Pay/To/IBAN"},"owner":"none",` +
		`"fields":["/Pay/Note","/Pay/From/IBAN"]`)
	good := `<Pay><Note><Line>x</Line></Note><From><IBAN>` + maria + `</IBAN></From><Amt Ccy="EUR">1</Amt><To><IBAN>` + water + `</IBAN></To></Pay>`
	runVariants(t, r, good, []variant{
		{want: "100 EUR to " + water},
		{old: ">x<", new: `><Amt Ccy="EUR">900</Amt><`, code: unmapped, want: "/Pay/Note/Line/Amt"},
		{old: ">x<", new: `><To xmlns="other"><iban>` + maria + `</iban></To><`, code: unmapped, want: "/Pay/Note/Line/To/iban"},
	})
}
