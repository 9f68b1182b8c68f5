package modelapp

// What the application does. Story.Did counts each.
const (
	uploads            = "uploads and registers"
	uploadsQuietly     = "uploads without registering"
	reusesID           = "uses an id again"
	reusesKey          = "uses a key again"
	reusesBoth         = "uses an id again with its key"
	uploadsInParts     = "uploads in parts"
	supersedesInPlace  = "supersedes a key that it still uses"
	outrunsReaper      = "goes on while Reaper is down"
	reusesIDLate       = "uses an id again and says so after the purge"
	reusesFolder       = "uses a folder again"
	overwrites         = "overwrites"
	moves              = "moves"
	movesQuietly       = "moves without registering"
	addsVersion        = "adds a version"
	replacesWithID     = "replaces, with file_id"
	replacesWithoutID  = "replaces, without file_id"
	reverts            = "goes back to what it replaced"
	shares             = "shares an object"
	transcodes         = "transcodes"
	transcodesLate     = "transcodes a deleted file"
	deletesByKey       = "deletes by key"
	deletesByID        = "deletes by id alone"
	registersLate      = "registers after the grace"
	restores           = "restores"
	restoresInScope    = "restores inside a deleted scope"
	emptiesTrash       = "empties the trash"
	expedites          = "empties the trash with cleanup.expedited"
	restoresObject     = "takes back what it superseded with object.restored"
	finishesMultipart  = "finishes a multipart upload over a deleted file"
	leavesMultipart    = "leaves a multipart upload open"
	deletesScope       = "deletes a project or tenant"
	restoresScope      = "restores a project or tenant"
	reusesScope        = "uses the name of a project or tenant again"
	uploadsIntoDeleted = "uploads into a deleted scope"
	takesSnapshot      = "takes a snapshot"
	restoresSnapshot   = "restores a snapshot"
	undoesDeploy       = "ships a bad deploy and undoes it"
	restoresDeploy     = "ships a bad deploy and restores the file"
	repeatsEvent       = "repeats an event"
	overtakesEvent     = "overtakes an event"
)

// Behaviours lists all that a story can count.
func Behaviours() []string {
	return []string{
		uploads, uploadsQuietly, reusesID, reusesKey, reusesBoth, overwrites, moves, movesQuietly, addsVersion,
		replacesWithID, replacesWithoutID, reverts, shares, transcodes, transcodesLate, deletesByKey, deletesByID,
		registersLate, restores, restoresInScope, emptiesTrash, finishesMultipart, leavesMultipart, deletesScope,
		restoresScope, reusesScope, uploadsIntoDeleted, takesSnapshot, restoresSnapshot, undoesDeploy, restoresDeploy,
		repeatsEvent, overtakesEvent, uploadsInParts, supersedesInPlace, outrunsReaper, reusesIDLate, reusesFolder,
		expedites, restoresObject,
	}
}

// actions each do nothing when the application has nothing that they apply to.
var actions = []struct {
	weight int
	do     func(*app)
}{
	{8, (*app).upload}, {2, (*app).overwrite}, {4, (*app).move}, {4, (*app).replace}, {3, (*app).revert},
	{2, (*app).share}, {3, (*app).transcode}, {2, (*app).transcodeLate}, {8, (*app).deleteFile},
	{1, (*app).registerLate}, {5, (*app).restoreFile}, {2, (*app).emptyTrash}, {1, (*app).uploadOverDeletion},
	{1, (*app).leaveUpload}, {2, (*app).deleteScope}, {2, (*app).restoreScope}, {2, (*app).uploadIntoDeleted},
	{1, (*app).takeSnapshot}, {1, (*app).restoreSnapshot}, {2, (*app).badDeploy},
	{5, func(a *app) { a.wait(a.upTo(a.Grace / 2)) }},
	{2, func(a *app) { a.wait(a.Grace + a.upTo(a.Grace)) }},
	{1, (*app).outrun}, {1, (*app).reuseIDLate}, {1, (*app).takeFolder}, {1, (*app).restoreInDeletedScope},
}

// act does one thing, drawn by weight.
func (a *app) act() {
	total := 0
	for _, action := range actions {
		total += action.weight
	}
	draw := a.random.IntN(total)
	a.tick()
	for _, action := range actions {
		draw -= action.weight
		if draw < 0 {
			action.do(a)
			return
		}
	}
}
