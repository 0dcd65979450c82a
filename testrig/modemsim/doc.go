// Package modemsim simulates a SIM7600 modem and the mobile network behind it.
//
// It follows SIMCom's AT command manual and has not been compared with
// hardware. It shares no parser or codec with the driver, so that one mistake
// cannot be made on both sides of a test.
//
// # Ports
//
// With [Options.Link] the port is a pseudo-terminal, which hosts may open,
// lock, abandon and reopen at will. Without it, [Modem.Dial] gives an in-memory
// port, and the whole modem can run in a testing/synctest bubble. Either way,
// what the modem says while no host has the port open is lost, and a host that
// does not read blocks no method.
//
// # Promises
//
//   - Every method is safe for concurrent use, and may be called from the hooks
//     given to Intercept, OnSubmit and OnUSSD.
//   - Commands are carried out one at a time, in order. Unsolicited results do
//     not split an answer unless a test asks for it. While the "> " prompt is
//     open they wait, and follow the Ctrl-Z or ESC.
//   - Incoming messages reach the modem in order. The network holds them while
//     the memory is full or the modem is off, hung or unregistered. Once stored,
//     they survive restarts and power cuts.
//   - Close ends every goroutine and timer.
//
// # What can be lost
//
// As on hardware, whatever goes straight to the port (+CMT, +CDS) is gone if
// nobody is listening, and a status report is discarded while AT+CNMI does not
// ask for reports, as is the case after each restart.
//
// # Not simulated
//
// Text mode, stored outgoing messages, national language tables, answered
// calls, the indication buffer of AT+CNMI mode 0, and IP traffic.
package modemsim
