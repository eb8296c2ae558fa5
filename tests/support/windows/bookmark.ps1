# Loaded only when a log is read, since a class is slow to compile.
class EventBookmark {
    hidden [string]$BookmarkText
    hidden EventBookmark([string]$Text) { $this.BookmarkText = $Text }
}
[EventBookmark]
