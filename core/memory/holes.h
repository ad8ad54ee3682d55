/* Memory that is resident but not allocated, and how it gets back to the system.
 *
 * The allocator gives up a page only when all of its blocks are free. So a survey marks the sparsest pages of
 * each size, as many as the others have room for, and the owners of their blocks move out. */
#pragma once

#include "core/memory/memory.h"

/* Resident bytes beyond all accounts, the program itself included. */
size_t holes_size(void);

/* While nothing moves: forgets the last survey. */
void holes_reset_survey(void);
/* Marks the calling thread's pages: call it with a pointer that is NULL at first, until it returns true.
 * Each call is one walk over the pages' headers, which the allocator cannot divide further. */
struct survey;
bool holes_survey_some(struct survey **survey);

/* All zeros to begin with. */
struct mover {
    void *plugs; /* Blocks that it was given in marked pages, and keeps so that it is not given them again. */
    size_t moved_bytes;
};

/* Returns the block, or if it lay in a marked page a copy that replaces it. */
ALLOCATES void *mover_move(struct mover *mover, void *block);
/* The same for a block from mem_alloc_lines(size). */
ALLOCATES void *mover_move_lines(struct mover *mover, void *block, size_t size);
/* Afterwards, until it returns true. */
bool mover_finish_some(struct mover *mover);

/* Whether a free page goes back at once, or is kept for some seconds to be used again. */
void holes_return_eagerly(bool eagerly);
/* At start-up, for a heap that may reach this size. */
void holes_use_huge_pages(size_t heap_bytes);
/* Now and then, from each thread. Huge pages begin once one has allocated a few, so a small server stays
 * small. */
void holes_note_growth(void);
/* Keeps the kernel from making new ones, which would fill what has been given back. */
void holes_stop_huge_pages(void);
