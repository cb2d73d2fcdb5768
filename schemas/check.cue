package schemas

// #Check is one more condition for healthy.
#Check: {...}
