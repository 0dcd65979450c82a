package health

// Code names a kind of problem. Codes are stable.
type Code string

// The codes.
const (
	SettingsBroken    Code = "settings_broken"
	SettingsRefused   Code = "settings_refused"
	SettingsOnTrial   Code = "settings_on_trial"
	NotRunning        Code = "not_running"
	Undervoltage      Code = "undervoltage"
	DiskLow           Code = "disk_low"
	StoreDamaged      Code = "store_damaged"
	GPIOUnavailable   Code = "gpio_unavailable"
	ModemRestarting   Code = "modem_restarting"
	ModemMissing      Code = "modem_missing"
	ModemPortBusy     Code = "modem_port_busy"
	ModemUnresponsive Code = "modem_unresponsive"
	ModemStarting     Code = "modem_starting"
	PowerKeyInert     Code = "power_key_inert"
	PowerCycleFailed  Code = "power_cycle_failed"
	NoPowerControl    Code = "no_power_control"
	InitCommandFailed Code = "init_command_failed"
	SIMMissing        Code = "sim_missing"
	SIMBusy           Code = "sim_busy"
	SIMPINRequired    Code = "sim_pin_required"
	SIMPINRejected    Code = "sim_pin_rejected"
	NotRegistered     Code = "not_registered"
	SignalWeak        Code = "signal_weak"
	SMSCMissing       Code = "smsc_missing"
	SendingRefused    Code = "sending_refused"
	RateLimited       Code = "rate_limited"
	DataDown          Code = "data_down"
	NotConfigured     Code = "not_configured"
	NoNetwork         Code = "no_network"
	BrokerUnreachable Code = "broker_unreachable"
	BrokerAuth        Code = "broker_auth"
	DuplicateDeviceID Code = "duplicate_device_id"
	BackendNotAcking  Code = "backend_not_acking"
	FallbackFailing   Code = "fallback_failing"
	RouteUnreachable  Code = "route_unreachable"
	HomeAssistantAway Code = "homeassistant_offline"
	HTTPUnavailable   Code = "http_unavailable"
	ClockUnset        Code = "clock_unset"
	EventsDropped     Code = "events_dropped"
	DeadLetters       Code = "dead_letters"
)

// Condition declares a kind of problem.
type Condition struct {
	Code Code
	// Meaning is for the manual; a Problem has a message of its own.
	Meaning string
	// Causes hide this condition while one of them is raised.
	Causes []Code
	// Remedy is for a technician who has only the console, and names its verbs in backquotes.
	Remedy string
}

var (
	noModem  = []Code{ModemMissing, ModemPortBusy, ModemUnresponsive, ModemStarting}
	noRadio  = append([]Code{SIMMissing, SIMBusy, SIMPINRequired, SIMPINRejected, NotRegistered}, noModem...)
	noBroker = []Code{NotConfigured, NoNetwork, BrokerUnreachable, BrokerAuth, DuplicateDeviceID}
)

// Conditions runs along the chain from power to backend, which is the order
// in which a technician should read problems.
var Conditions = []Condition{
	{Code: SettingsBroken,
		Meaning: "The settings cannot be read, hold a mistake, or name a file that cannot be used.",
		Remedy:  "Type `config repair`, or correct the key with `config set KEY VALUE`; then `restart`. On a new gateway, type `setup`."},
	{Code: SettingsRefused,
		Meaning: "Files that were [put on the SD card](install.md#files-on-the-cellpost-drive) were not taken.",
		Remedy:  "Put the card in a laptop, and mend what cellpost-error.txt names; or type `setup`."},
	{Code: SettingsOnTrial,
		Meaning: "A backend's `config_update` is [on trial](settings.md#changing-them-from-the-backend).",
		Remedy:  "Wait up to five minutes: unless the backend confirms them, the old settings come back. `restart`, or any change here, brings them back at once."},
	{Code: Undervoltage,
		Meaning: "The supply dipped in the last ten minutes.",
		Remedy:  "Use a supply of 5.1 V and 3 A or more, on a short, thick cable."},
	{Code: DiskLow,
		Meaning: "The disk is nearly full: new messages stay in the modem, and `send_sms` is refused.",
		Remedy:  "Ask for the backend to be started: its acks make room, and work resumes by itself. If it runs, send its operator a `report`; the card may be too small."},
	{Code: NotRunning,
		Meaning: "No agent answers on `data_dir`.",
		Remedy:  "Wait a few seconds: it starts again by itself. If not, `logs` says why it stopped, and `reboot` starts it. Without systemd, start it with `cellpost run`."},
	{Code: StoreDamaged,
		Meaning: "A damaged store was salvaged. It shows until `store.damaged-*` in `data_dir` is deleted.",
		Remedy:  "Check the supply, and plan to replace the card. Tell the backend's operator that messages may be missing, and send them a `report`."},
	{Code: GPIOUnavailable,
		Meaning: "The board's pins cannot be opened (`/dev/gpiochip*`), so there is no power key.",
		Remedy:  "Type `setup` and name the board that is fitted (board.model); then `reboot`."},
	{Code: ModemRestarting,
		Meaning: "The modem restarted or left USB by itself three times in ten minutes.",
		Remedy:  "Check the supply (3 A or more) and the USB cable: the modem draws 2 A when it transmits."},
	{Code: ModemMissing,
		Meaning: "There is no usable port.",
		Remedy:  "Check the modem's power and its USB cable; then try `modem power-cycle`. `config show` has the port that is expected (modem.port)."},
	{Code: ModemPortBusy,
		Meaning: "Another program holds the port; often ModemManager, which `systemctl mask --now ModemManager` stops for good.",
		Remedy:  "Type `reboot`. If it comes back, have the program that holds the port removed; often it is ModemManager."},
	{Code: ModemUnresponsive,
		Meaning: "The modem is silent or refuses commands, and is being [recovered](recovery.md).",
		Remedy:  "Wait two minutes: the gateway resets the modem by itself. Then try `modem power-cycle`, and check the supply, the cable and the UART jumper."},
	{Code: ModemStarting,
		Meaning: "The modem or the agent has only just started.",
		Remedy:  "Wait: a start takes up to half a minute."},
	{Code: PowerKeyInert,
		Meaning: "The power key was pressed to no effect. The remedy shown is that of the [board](hardware.md#wiring-and-jumpers).",
		Remedy:  "With the power off, move the HAT's PWR jumper from 3V3 to D6; then test it with `modem power-cycle`."},
	{Code: PowerCycleFailed,
		Meaning: "The last `power_cycle_command` or press met an error, or the command restarted nothing.",
		Remedy:  "Check the wiring of the relay, hub or key that switches the modem; then test it with `modem power-cycle`."},
	{Code: NoPowerControl,
		Meaning: "Resets have not cured the modem, and there is no power key or `power_cycle_command`.",
		Remedy:  "Unplug the modem's power for ten seconds. If the board has a power key, name the board in `setup`, so that the gateway can do this itself."},
	{Code: InitCommandFailed, Causes: noModem,
		Meaning: "The modem refused `init_commands`, `smsc` or `network_mode`.",
		Remedy:  "Correct that setting with `config set KEY VALUE`, or remove it with `config unset KEY`."},
	{Code: SIMMissing, Causes: noModem,
		Meaning: "The modem finds no SIM.",
		Remedy:  "Insert the SIM, or clean and reseat it. It is found within five minutes, or at once with `modem reset`."},
	{Code: SIMBusy, Causes: noModem,
		Meaning: "The SIM has not finished starting.",
		Remedy:  "Wait a minute. If it lasts, start the SIM once in a phone, or replace it."},
	{Code: SIMPINRequired, Causes: noModem,
		Meaning: "The SIM is locked, and there is no PIN that is safe to try.",
		Remedy:  "Type `config set modem.pin`, which asks for the PIN. If the SIM has only one try left or asks for its PUK, unlock it in a phone."},
	{Code: SIMPINRejected, Causes: noModem,
		Meaning: "The SIM rejected `modem.pin`.",
		Remedy:  "Look up the right PIN, and type `config set modem.pin`, which asks for it. The rejected one is never tried again."},
	{Code: NotRegistered, Causes: noModem,
		Meaning: "The modem is on no mobile network. If the network denies registration, the remedy shown points at the SIM.",
		Remedy:  "Check that the antenna is on the MAIN socket, and aim it with `signal`. Try the SIM in a phone, and `config unset modem.network_mode`."},
	{Code: SignalWeak, Causes: noRadio,
		Meaning: "The signal is -105 dBm or weaker. Only `doctor` reports it.",
		Remedy:  "Move the antenna out of the cabinet, and aim it with `signal`."},
	{Code: SMSCMissing, Causes: noRadio,
		Meaning: "There is no service centre, so messages are received but not sent.",
		Remedy:  "Ask the operator for its SMS centre's number, and type `config set modem.smsc NUMBER`."},
	{Code: SendingRefused, Causes: noRadio,
		Meaning: "Refusals point at the SIM, so sending is paused.",
		Remedy:  "Check the SIM's credit with `ussd`, and that it is not barred. The queue is kept; `modem reset` tries again at once."},
	{Code: RateLimited,
		Meaning: "Messages wait for a limit.",
		Remedy:  "Wait, or raise outbox.max_per_minute or outbox.max_per_day with `config set`."},
	{Code: DataDown, Causes: noRadio,
		Meaning: "Mobile data is wanted, and does not work or is off while roaming.",
		Remedy:  "Check the APN with `setup`, the SIM's data plan, and that the modem's USB cable is in. Abroad, type `config set cellular.roaming true`."},
	{Code: NotConfigured,
		Meaning: "No broker, fallback or route is set, or the settings file is empty.",
		Remedy:  "Type `setup`. Events wait on disk until then."},
	{Code: NoNetwork,
		Meaning: "This machine has no route to the server.",
		Remedy:  "Check the Ethernet cable and its lights, or type `setup` to choose Wi-Fi or mobile data."},
	{Code: BrokerUnreachable, Causes: []Code{NoNetwork, DuplicateDeviceID},
		Meaning: "The broker's name is not found, or it takes no connection.",
		Remedy:  "Ask whether the broker runs, and whether a firewall blocks its port. Check its address, port and mqtt:// or mqtts:// with `setup`."},
	{Code: BrokerAuth,
		Meaning: "A password, a certificate or a subscription was refused, by either side.",
		Remedy:  "Type `setup` and give the broker's user name, password and certificate again. If they are right, the broker must allow this gateway and its topics."},
	{Code: DuplicateDeviceID,
		Meaning: "The broker closed three connections in a row soon after accepting them, as it does when two gateways share an id.",
		Remedy:  "Give this gateway an id of its own with `config set device_id NAME`. If it has one, the broker must allow its topics."},
	{Code: BackendNotAcking, Causes: noBroker,
		Meaning: "An event has been published for 30 s without an ack; for `doctor`, 6 s.",
		Remedy:  "Ask for the backend to be started, and for the broker to allow the events and acks topics. Messages wait safely on the gateway until then."},
	{Code: FallbackFailing, Causes: []Code{NoNetwork},
		Meaning: "The REST fallback is needed, and its server fails or acks nothing.",
		Remedy:  "Ask whether its server runs and acks. Correct fallback.url or fallback.token with `config set`."},
	{Code: RouteUnreachable, Causes: []Code{NoNetwork},
		Meaning: "A two-way route's script cannot be reached.",
		Remedy:  "Ask whether its web server runs, or correct the route with `config set two_way.N.url URL`. Messages are tried again by themselves."},
	{Code: HomeAssistantAway, Causes: noBroker,
		Meaning: "Home Assistant is offline, so its events wait.",
		Remedy:  "Start Home Assistant, and check that its MQTT integration uses this broker. Its events wait until then."},
	{Code: HTTPUnavailable,
		Meaning: "The HTTP API cannot listen.",
		Remedy:  "With `config set`, give http.listen an address of this machine and a free port, and check http.cert_file and http.key_file."},
	{Code: ClockUnset,
		Meaning: "Neither NTP nor the mobile network has given the time.",
		Remedy:  "Connect a network that lets the gateway reach a time server (NTP). Messages with notBefore or expiresAt wait until then."},
	{Code: EventsDropped,
		Meaning: "Retention dropped events. It shows until the backend acks that news.",
		Remedy:  "Ask for the backend to be started, or raise retention.max_events with `config set`."},
	{Code: DeadLetters,
		Meaning: "There are messages that the gateway could not handle.",
		Remedy:  "Read them with `dead list`, mend the cause, and type `dead retry --all`. `dead drop N` deletes one for good, so ask the backend's operator first."},
}

// Sharper remedies, for whoever knows which step failed.
const (
	// DeniedRemedy is for NotRegistered.
	DeniedRemedy = "The network refuses this SIM. Ask its operator whether it is activated, paid for, and allowed on this network and in this device. Try it in a phone."
	// NameRemedy is for BrokerUnreachable.
	NameRemedy = "Check the spelling of the broker's name with `setup`. If it is right, this network's name server (DNS) does not know it: ask for the broker's IP address."
	// CertificateRemedy is for BrokerAuth.
	CertificateRemedy = "The broker's certificate is not trusted. Get its CA certificate from the broker's operator and set it with `setup` (mqtt.ca_file); the broker's name must be the one in its certificate."
)
