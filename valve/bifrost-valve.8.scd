bifrost-valve(8)
; SPDX-License-Identifier: BSD-3-Clause

# NAME

bifrost-valve - let nothing leave a sandbox but constant noise

# SYNOPSIS

*bifrost-valve* *check*|*run*|*metrics* _valve_++
*bifrost-valve status* [*--json*] _valve_

# DESCRIPTION

A valve is a sandbox's only link to a network. To each configured peer it sends
IP-TFS packets (RFC 9347) of one size at one rate, whatever the sandbox does,
and it drops everything else. When it stops, the sandbox has no network.

It sees the sandbox's packets, so run it on hardware that you control.

_valve_ is a file, or _name_ for _/etc/bifrost-valve/name.conf_. The service
*bifrost-valve@*_name_ runs that file.

# COMMANDS

*check*
	Check the file, and the certificates, ports and CPUs that it names. Change
	nothing.

*run*
	Check, and then be the valve until SIGTERM or SIGINT.

*status* [*--json*]
	Show the peers and the counters. The counters tell what the sandbox does, so
	keep them as secret as its data.

*metrics*
	Show the same in Prometheus's text format.

*--version* shows the version, and *--help* the usage.

# CONFIGURATION

The file has lines of _key_ = _value_. A comment starts with # or ;. A path is
relative to the file's directory. These keys are needed:

*version*
	1.

*inside*, *outside*
	A PCI address, *interface:*_name_, or a DPDK virtual device with its options.
	The inside may also be *vhost-user:*_socket_. Its only virtual device is
	*net_tap*, and the outside is then no tap. If Linux has an interface for the
	inside, the valve needs a network namespace of its own, with no addresses and
	with IPv6 disabled.

*address*
	The valve's IPv4 or IPv6 address on the wire, with its prefix.

*certificate*, *key*
	The valve's own, in PEM format.

*rate*
	What it sends to each peer, as in 500 Mbit/s.

*outside-cpu*, *inside-cpu*
	The CPUs of its two busy threads. The first needs an isolated core, and
	*check* prints the options with which Linux must boot for that.

These are optional:

*size*
	The bytes in each outer IP packet, 1500 by default. Peers must agree.

*mtu*
	The longest inner IP packet, 1500 by default.

*gateway*
	The router for peers outside the valve's prefix.

*encapsulation*, *port*
	*udp*, the default, or *esp*; and the UDP port, 4500 by default. Peers must
	agree.

*rekey*
	How long each sending key lasts, 10 min by default.

*isolated-core*
	*yes*, the default, or *no*, which lets the valve start on a shared core or in
	a VM. The wire then shows the sandbox's load.

*wait*
	*spin*, the default, or *sleep*, which frees the CPUs but lets the machine's
	load show in the packets' timing.

*huge-pages*
	*no*, the default, or *yes*.

*socket*
	The management socket, by default _/run/bifrost-valve/name/status_.

Then each peer has a section *[peer* _name_*]*, with its *address* on the wire,
its *certificate*, and the inner *networks* that lie behind it.

# EXIT STATUS

*0*
	All is well.

*1*
	The valve failed, or is not running.

*2*
	The configuration or the usage is wrong, and nothing was changed.

*3*
	From *status*: the valve is running, but a peer is down.

# SEE ALSO

*bifrost-vm*(1), _/usr/share/doc/bifrost-valve/valve.md_
