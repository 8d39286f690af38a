package search

import "strings"

// stopWords are English's function words, and what is left of its contractions.
var stopWords = func() map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(`a an the this that these those some any each both such
		i me my mine we us our ours you your yours he him his she her hers it its they them their theirs
		am is are was were be been being do does did doing done have has had having
		will would shall should can could might must
		what which who whom whose when where why how there here
		and or but if so than then as because while nor not no also too very just
		of to in on at by for with from into onto about
		s t d m ll re ve don doesn didn isn aren wasn weren hasn haven hadn wouldn couldn shouldn`) {
		set[word] = true
	}
	return set
}()

// irregular gives the base of the English forms that no rule of suffixes finds.
// Forms that are as often another word (left, bit, rose) are not in it.
var irregular = func() map[string]string {
	bases := map[string]string{}
	for group := range strings.FieldsSeq(`become:became begin:began:begun bend:bent blow:blew:blown break:broke:broken
		bring:brought build:built burn:burnt buy:bought catch:caught choose:chose:chosen come:came deal:dealt dig:dug
		draw:drew:drawn dream:dreamt drink:drank:drunk drive:drove:driven eat:ate:eaten fall:fell:fallen feed:fed
		feel:felt fight:fought find:found flee:fled fly:flew:flown forbid:forbade:forbidden forget:forgot:forgotten
		forgive:forgave:forgiven freeze:froze:frozen get:got:gotten give:gave:given go:went:gone:goes grow:grew:grown
		hang:hung hear:heard hide:hid:hidden hold:held keep:kept know:knew:known lead:led learn:learnt lend:lent
		lose:lost make:made mean:meant meet:met pay:paid rebuild:rebuilt rewrite:rewrote:rewritten ride:rode:ridden
		run:ran say:said see:saw:seen seek:sought sell:sold send:sent shake:shook:shaken shoot:shot show:shown
		sing:sang:sung sink:sank:sunk sit:sat sleep:slept speak:spoke:spoken spend:spent stand:stood steal:stole:stolen
		stick:stuck strike:struck swim:swam:swum take:took:taken teach:taught tell:told think:thought throw:threw:thrown
		understand:understood wake:woke:woken wear:wore:worn win:won withdraw:withdrew:withdrawn write:wrote:written
		child:children man:men woman:women person:people foot:feet tooth:teeth mouse:mice wife:wives knife:knives
		shelf:shelves half:halves index:indices matrix:matrices criterion:criteria analysis:analyses`) {
		forms := strings.Split(group, ":")
		for _, form := range forms[1:] {
			bases[form] = forms[0]
		}
	}
	return bases
}()
