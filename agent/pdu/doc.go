// Package pdu is the SMS codec: 3GPP TS 23.040 for the messages and TS 23.038
// for their alphabets. It does no I/O, and is safe for concurrent use.
//
// [Decode] reads SMS-DELIVER, SMS-SUBMIT and SMS-STATUS-REPORT, and never
// panics. It fails only where the input is not hex, or a length in it cannot be
// right. A bad timestamp, a damaged header, an odd sender or padding does not
// cost the text. [Join] turns parts into valid UTF-8, and mends characters that
// the sender split between them.
//
// [Submit.Encode] never alters a text, and never splits an escape pair or a
// surrogate pair. It keeps combining marks, emoji sequences and flags together
// unless one alone is longer than a part.
//
// National language tables are read but never written, since a handset need not
// have them. Compressed text (TS 23.042) is handed over as 8-bit data.
package pdu
