// Package paymenttest holds only tests. They start a gateway from a YAML file, as
// an operator would, in front of mocks of payment APIs on loopback.
package paymenttest
