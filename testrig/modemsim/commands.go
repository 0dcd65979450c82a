package modemsim

type handler func(*Modem, command, *reply) error

// definition says what each form of a command does. A nil form is refused.
type definition struct {
	run, query, set handler
	ranges          string // the answer to the test form
	needs           requirement
}

type requirement int

const (
	needsNothing requirement = iota
	needsCard                // a SIM that can be read, locked or not
	needsSIM                 // an unlocked SIM
	needsSMS                 // the same, but refused with a CMS error
	needsPDUMode             // that, and AT+CMGF=0
)

// definitions has every command but the plain numeric settings.
var definitions = map[string]definition{
	"E":  {run: (*Modem).setEcho},
	"I":  {run: answer(productInformation)},
	"Z":  {run: (*Modem).restoreFactorySettings},
	"&F": {run: (*Modem).restoreFactorySettings},
	"H":  {run: accept}, // ignored under the default AT+CVHU=1
	"Q":  {run: acceptOnly(0)},
	"V":  {run: acceptOnly(1)},
	"X":  {run: accept},
	"&C": {run: accept},
	"&D": {run: accept},

	"+CGMI":     {run: answer(manufacturer)},
	"+CGMM":     {run: answer(model)},
	"+CGMR":     {run: answer("+CGMR: " + revision)},
	"+CGSN":     {run: answer(imei)},
	"+CBC":      {run: answer("+CBC: 3.591V")},
	"+CPMUTEMP": {run: answer("+CPMUTEMP: 29")},
	"+CSCS":     {query: (*Modem).queryCharset, set: (*Modem).setCharset, ranges: `("IRA","GSM","UCS2")`},

	"+CFUN":   {query: (*Modem).queryFunction, set: (*Modem).setFunction, ranges: "(0,1,4,6),(0-1)"},
	"+CRESET": {run: (*Modem).softReset},
	"+CPOF":   {run: (*Modem).powerDown},

	"+CPIN":   {query: (*Modem).queryPIN, set: (*Modem).enterPIN, needs: needsCard},
	"+SPIC":   {run: (*Modem).showTries, needs: needsCard},
	"+CICCID": {run: (*Modem).showICCID, needs: needsCard},
	"+CIMI":   {run: (*Modem).showIMSI, needs: needsSIM},
	"+CNUM":   {run: answer(`+CNUM: "","` + OwnNumber + `",145`), needs: needsSIM},

	"+CREG":  registrationCommand,
	"+CGREG": registrationCommand,
	"+CEREG": registrationCommand,
	"+COPS":  {query: (*Modem).queryOperator, set: (*Modem).setOperator, ranges: operatorList},
	"+CSQ":   {run: (*Modem).showSignal, ranges: "(0-31,99),(0-7,99)"},
	"+CPSI":  {query: (*Modem).queryCell},
	"+CCLK":  {query: (*Modem).queryClock},

	"+CSMS": {query: (*Modem).queryService, set: (*Modem).setService, ranges: "(0-1)", needs: needsSMS},
	"+CSCA": {query: (*Modem).querySMSC, set: (*Modem).setSMSC, needs: needsSMS},
	"+CNMI": {
		query: (*Modem).queryIndications, set: (*Modem).setIndications, needs: needsSMS,
		ranges: "(0,1,2),(0,1,2,3),(0,2),(0,1,2),(0,1)",
	},
	"+CNMA": {run: (*Modem).acknowledge, set: (*Modem).acknowledge, ranges: "(0-2)", needs: needsSMS},
	"+CPMS": {
		query: (*Modem).queryMemories, set: (*Modem).selectMemories, needs: needsSMS,
		ranges: `("ME","MT","SM","SR"),("ME","MT","SM"),("ME","SM")`,
	},
	"+CMGL": {run: (*Modem).listMessages, set: (*Modem).listMessages, ranges: "(0-4)", needs: needsPDUMode},
	"+CMGR": {set: (*Modem).readMessage, needs: needsPDUMode},
	"+CMGD": {set: (*Modem).deleteMessages, needs: needsSMS},
	"+CMGS": {set: (*Modem).openPrompt, needs: needsPDUMode},

	"+CHUP": {run: (*Modem).hangUp},
	"+CLIP": {query: (*Modem).queryCallerID, set: (*Modem).setNumeric, ranges: "(0-1)"},
	"+CUSD": {query: (*Modem).queryNumeric, set: (*Modem).requestUSSD, ranges: "(0-2)"},

	"+CUSBPIDSWITCH": {query: (*Modem).queryPID, set: (*Modem).switchPID},
	"+CGDCONT":       {query: (*Modem).queryContexts, set: (*Modem).defineContext},
	"+CGAUTH":        {query: (*Modem).queryCredentials, set: (*Modem).setCredentials},
	"+CGATT":         {query: (*Modem).queryAttached, set: (*Modem).setAttached, ranges: "(0,1)", needs: needsSIM},
	"+CGACT":         {query: (*Modem).queryActive, set: (*Modem).setActive, ranges: "(0,1)", needs: needsSIM},
	"+CGPADDR":       {run: (*Modem).showAddresses, set: (*Modem).showAddresses, needs: needsSIM},
}

var registrationCommand = definition{query: (*Modem).queryRegistration, set: (*Modem).setNumeric, ranges: "(0-2)"}

const (
	manufacturer       = "SIMCOM INCORPORATED"
	model              = "SIMCOM_SIM7600E-H"
	revision           = "LE11B01SIM7600M22"
	imei               = "001010000076007"
	productInformation = "Manufacturer: " + manufacturer + "\r\nModel: " + model + "\r\nRevision: " + revision +
		"\r\nIMEI: " + imei + "\r\n+GCAP: +CGSM,+FCLASS,+DS"
)

// executeLine carries out a line's commands in turn, up to the first that fails.
func (m *Modem) executeLine(line string, r *reply) error {
	commands, ok := parseLine(line)
	if !ok || m.options.NoChaining && len(commands) > 1 || m.faults.refuses(line) {
		return errRefused
	}
	m.terminal.executing = true
	defer func() { m.terminal.executing = false }()
	for i, c := range commands {
		if c.name == "+CMGS" && i < len(commands)-1 {
			return errRefused // nothing can follow a prompt
		}
		if err := m.execute(c, r); err != nil {
			return err
		}
	}
	return nil
}

func (m *Modem) execute(c command, r *reply) error {
	d, known := definitions[c.name]
	if !known {
		if d, known = numericDefinition(c.name); !known {
			return errRefused
		}
	}
	if c.form == formTest {
		if d.ranges != "" {
			r.linef("%s: %s", c.name, d.ranges)
		}
		return nil
	}
	carryOut := [...]handler{formRun: d.run, formQuery: d.query, formSet: d.set}[c.form]
	if carryOut == nil {
		return errRefused
	}
	if err := m.check(d.needs); err != nil {
		return err
	}
	return carryOut(m, c, r)
}

func (m *Modem) check(needs requirement) error {
	state := m.sim.state
	switch {
	case needs == needsNothing, needs == needsCard && (state == simWantsPIN || state == simWantsPUK):
		return nil
	case state != simReady && needs >= needsSMS:
		return cms(simErrors[state].cms)
	case state != simReady:
		return cme(simErrors[state].cme)
	case needs == needsPDUMode && m.setting("+CMGF") != 0:
		return errTextMode
	}
	return nil
}

func accept(*Modem, command, *reply) error { return nil }

// acceptOnly is for settings whose other values are not simulated.
func acceptOnly(value int) handler {
	return func(_ *Modem, c command, _ *reply) error {
		if c.numberOr(0, 0) != value {
			return errRefused
		}
		return nil
	}
}

func answer(text string) handler {
	return func(_ *Modem, _ command, r *reply) error {
		r.linef("%s", text)
		return nil
	}
}
