<?xml version="1.0" encoding="UTF-8"?>
<Document xmlns="urn:iso:std:iso:20022:tech:xsd:pain.001.001.03">
  <CstmrCdtTrfInitn>
    <GrpHdr>
      <MsgId>bill-1</MsgId>
      <CreDtTm>2026-03-02T09:30:00</CreDtTm>
      <NbOfTxs>1</NbOfTxs>
      <CtrlSum>42.50</CtrlSum>
      <InitgPty><Nm>Maria Rossi</Nm></InitgPty>
    </GrpHdr>
    <PmtInf>
      <PmtInfId>bill-1</PmtInfId>
      <PmtMtd>TRF</PmtMtd>
      <ReqdExctnDt>1999-01-01</ReqdExctnDt>
      <Dbtr><Nm>Maria Rossi</Nm></Dbtr>
      <DbtrAcct><Id><IBAN>DE93999999990000000001</IBAN></Id></DbtrAcct>
      <DbtrAgt><FinInstnId><BIC>BANKDEFFXXX</BIC></FinInstnId></DbtrAgt>
      <CdtTrfTxInf>
        <PmtId><EndToEndId>water-march</EndToEndId></PmtId>
        <Amt><InstdAmt Ccy="EUR">42.50</InstdAmt></Amt>
        <Cdtr><Nm>Water Company</Nm></Cdtr>
        <CdtrAcct><Id><IBAN>DE66999999990000000002</IBAN></Id></CdtrAcct>
      </CdtTrfTxInf>
    </PmtInf>
  </CstmrCdtTrfInitn>
</Document>
