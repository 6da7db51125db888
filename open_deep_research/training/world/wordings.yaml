# How each relation is put into words. `state` is a sentence of a page, `ask` a question, `refer` names the value
# inside a longer question, and `describe` picks out the subject by its value.
# Two sevenths of each list are held out, by their hash. Any edit changes what every seed generates.
birthplace:
  state:
  - '{subject} was born at {value}.'
  - '{subject} is a native of {value}.'
  - '{subject}''s birthplace is {value}.'
  - '{value} is the birthplace of {subject}.'
  - '{subject} was born in the town of {value}.'
  - '{subject}''s native town is {value}.'
  - The town of {value} is where {subject} was born.
  ask:
  - Where was {subject} born?
  - In which town was {subject} born?
  - What is the birthplace of {subject}?
  - Which town is {subject} a native of?
  - What town was {subject} born in?
  - What is the native town of {subject}?
  - Which town is the birthplace of {subject}?
  refer:
  - the birthplace of {subject}
  - the town where {subject} was born
  - the native town of {subject}
  - the town in which {subject} was born
  describe:
  - whose birthplace is {value}
  - born in the town of {value}
  - native to {value}
  - born at {value}
residence:
  state:
  - '{subject} lived in {value}.'
  - '{subject} settled in {value}.'
  - '{subject} resided in {value}.'
  - '{subject} made a home in {value}.'
  - '{subject} was a resident of {value}.'
  - '{value} is where {subject} lived.'
  - '{subject}''s place of residence was {value}.'
  ask:
  - Where did {subject} live?
  - In which town did {subject} settle?
  - Where did {subject} reside?
  - Which town did {subject} live in?
  - Where did {subject} make a home?
  - What was the place of residence of {subject}?
  - Of which town was {subject} a resident?
  refer:
  - the town where {subject} lived
  - the town where {subject} settled
  - the place of residence of {subject}
  - the town in which {subject} resided
mentor:
  state:
  - '{subject} studied under {value}.'
  - '{subject} was taught by {value}.'
  - '{subject}''s mentor was {value}.'
  - '{value} was the teacher of {subject}.'
  - '{subject} was a pupil of {value}.'
  - '{value} trained {subject}.'
  - '{subject} was mentored by {value}.'
  ask:
  - Who taught {subject}?
  - Who was the mentor of {subject}?
  - Under whom did {subject} study?
  - Who trained {subject}?
  - Whose pupil was {subject}?
  - Who was the teacher of {subject}?
  - Who mentored {subject}?
  refer:
  - the mentor of {subject}
  - the teacher of {subject}
  - the person who taught {subject}
  - the person who trained {subject}
  describe:
  - taught by {value}
  - trained by {value}
  - mentored by {value}
  - tutored by {value}
born:
  state:
  - '{subject} was born in {value}.'
  - '{subject}''s year of birth is {value}.'
  - '{subject} was born in the year {value}.'
  - In {value}, {subject} was born.
  - '{subject}''s birth was in {value}.'
  - The birth of {subject} took place in {value}.
  - '{subject}''s life began in {value}.'
  ask:
  - In what year was {subject} born?
  - When was {subject} born?
  - What is the birth year of {subject}?
  - Which year was {subject} born in?
  - What year saw the birth of {subject}?
  - In which year did the life of {subject} begin?
  - What is the year of birth of {subject}?
  describe:
  - born in {value}
  - whose birth was in {value}
  - who was born in {value}
  - whose life began in {value}
died:
  state:
  - '{subject} died in {value}.'
  - '{subject} passed away in {value}.'
  - '{subject}''s death came in {value}.'
  - In {value}, {subject} died.
  - '{subject} died in the year {value}.'
  - The death of {subject} took place in {value}.
  - '{subject}''s life ended in {value}.'
  ask:
  - In what year did {subject} die?
  - When did {subject} die?
  - What is the year of death of {subject}?
  - When did {subject} pass away?
  - What year saw the death of {subject}?
  - In which year did the life of {subject} end?
  - Which year did {subject} die in?
occupation:
  state:
  - '{subject} worked as a {value}.'
  - '{subject} was a {value} by trade.'
  - '{subject} earned a living as a {value}.'
  - '{subject}''s occupation was that of a {value}.'
  - '{subject} was a {value} by profession.'
  - '{subject} was employed as a {value}.'
  - '{subject} had a job as a {value}.'
  ask:
  - What was the occupation of {subject}?
  - What did {subject} work as?
  - What was the trade of {subject}?
  - What did {subject} do for a living?
  - What was the profession of {subject}?
  - What job did {subject} have?
  - What was {subject} employed as?
  describe:
  - who worked as a {value}
  - employed as a {value}
  - who was a {value} by trade
  - whose job was that of a {value}
founder:
  state:
  - '{subject} was founded by {value}.'
  - '{value} founded {subject}.'
  - '{subject}''s founder was {value}.'
  - '{subject} was established by {value}.'
  - '{value} established {subject}.'
  - The founder of {subject} was {value}.
  - '{subject} owes its founding to {value}.'
  ask:
  - Who founded {subject}?
  - Who was the founder of {subject}?
  - By whom was {subject} founded?
  - Who established {subject}?
  - Which person founded {subject}?
  - By whom was {subject} established?
  - To whom does {subject} owe its founding?
  refer:
  - the founder of {subject}
  - the person who founded {subject}
  - the person who established {subject}
  - the one who founded {subject}
  describe:
  - founded by {value}
  - established by {value}
  - whose founder was {value}
  - that {value} founded
mayor:
  state:
  - '{subject}''s mayor was {value}.'
  - '{value} was the mayor of {subject}.'
  - '{subject} was governed by {value}.'
  - '{value} governed {subject}.'
  - '{subject} had {value} as its mayor.'
  - The mayor of {subject} was {value}.
  - '{value} served as mayor of {subject}.'
  ask:
  - Who was the mayor of {subject}?
  - Who governed {subject}?
  - Who served as mayor of {subject}?
  - By whom was {subject} governed?
  - Which person was mayor of {subject}?
  - Whom did {subject} have as its mayor?
  - Which mayor governed {subject}?
  refer:
  - the mayor of {subject}
  - the person who governed {subject}
  - the person who was mayor of {subject}
  - the one who governed {subject}
founded:
  state:
  - '{subject} was founded in {value}.'
  - '{subject} dates from {value}.'
  - '{subject} was established in {value}.'
  - In {value}, {subject} was founded.
  - '{subject}''s founding year is {value}.'
  - The founding of {subject} took place in {value}.
  - '{subject} has existed since {value}.'
  ask:
  - When was {subject} founded?
  - In what year was {subject} established?
  - From what year does {subject} date?
  - What is the founding year of {subject}?
  - Since when has {subject} existed?
  - In which year was {subject} founded?
  - What year saw the founding of {subject}?
  describe:
  - founded in {value}
  - established in {value}
  - dating from {value}
  - that was founded in {value}
population:
  state:
  - '{subject} has {value} inhabitants.'
  - '{subject} has a population of {value}.'
  - '{value} people live in {subject}.'
  - '{subject}''s population is {value}.'
  - '{subject} is home to {value} people.'
  - The population of {subject} is {value}.
  - '{subject} counts {value} residents.'
  ask:
  - What is the population of {subject}?
  - How many people live in {subject}?
  - How many inhabitants has {subject}?
  - How many residents does {subject} have?
  - How large is the population of {subject}?
  - To how many people is {subject} home?
  - What population does {subject} have?
export:
  state:
  - '{subject} exports {value}.'
  - '{subject} is known for selling {value}.'
  - '{subject}''s main export is {value}.'
  - '{subject} trades in {value}.'
  - '{subject} sells {value} abroad.'
  - The chief export of {subject} is {value}.
  - '{subject} deals in {value}.'
  ask:
  - What does {subject} export?
  - What is the main export of {subject}?
  - What does {subject} trade in?
  - What does {subject} sell abroad?
  - What is {subject} known for selling?
  - Which goods does {subject} deal in?
  - What is the chief export of {subject}?
  describe:
  - that exports {value}
  - trading in {value}
  - that deals in {value}
  - known for selling {value}
director:
  state:
  - '{subject} was managed by {value}.'
  - '{value} managed {subject}.'
  - '{subject}''s director was {value}.'
  - '{value} was the director of {subject}.'
  - '{subject} was run by {value}.'
  - The manager of {subject} was {value}.
  - '{value} directed {subject}.'
  ask:
  - Who managed {subject}?
  - Who was the director of {subject}?
  - Who ran {subject}?
  - By whom was {subject} managed?
  - Who was the manager of {subject}?
  - Which person directed {subject}?
  - By whom was {subject} run?
  refer:
  - the director of {subject}
  - the manager of {subject}
  - the person who ran {subject}
  - the person who managed {subject}
  describe:
  - managed by {value}
  - run by {value}
  - directed by {value}
  - whose director was {value}
seat:
  state:
  - '{subject} is based in {value}.'
  - '{subject} has its seat in {value}.'
  - '{subject}''s headquarters are in {value}.'
  - '{value} is the seat of {subject}.'
  - '{subject} has its head office in {value}.'
  - '{subject} is headquartered in {value}.'
  - The head office of {subject} is in {value}.
  ask:
  - Where is {subject} based?
  - In which town is {subject} headquartered?
  - What is the seat of {subject}?
  - Where are the headquarters of {subject}?
  - Which town is {subject} based in?
  - Where does {subject} have its head office?
  - In what town does {subject} have its seat?
  refer:
  - the seat of {subject}
  - the town where {subject} is based
  - the town where {subject} is headquartered
  - the town in which {subject} has its seat
members:
  state:
  - '{subject}''s members were {value}.'
  - '{value} were members of {subject}.'
  - '{value} belonged to {subject}.'
  - '{subject} had {value} as members.'
  - The members of {subject} were {value}.
  - '{value} joined {subject}.'
  - '{subject} counted {value} as members.'
  ask:
  - Who belonged to {subject}?
  - Who was a member of {subject}?
  - Who joined {subject}?
  - Which person was a member of {subject}?
  - Which person belonged to {subject}?
  - Who held membership of {subject}?
  - Who was among the members of {subject}?
  refer:
  - the member of {subject}
  - the person who belonged to {subject}
  - the person who joined {subject}
  - the person who was a member of {subject}
author:
  state:
  - '{subject} was written by {value}.'
  - '{value} wrote {subject}.'
  - '{subject}''s author is {value}.'
  - The author of {subject} is {value}.
  - '{value} is the writer of {subject}.'
  - '{subject} was authored by {value}.'
  - '{value} penned {subject}.'
  ask:
  - Who wrote {subject}?
  - Who is the author of {subject}?
  - By whom was {subject} written?
  - Which person wrote {subject}?
  - Who is the writer of {subject}?
  - Who authored {subject}?
  - Which writer penned {subject}?
  refer:
  - the author of {subject}
  - the writer of {subject}
  - the person who wrote {subject}
  - the person who authored {subject}
  describe:
  - written by {value}
  - authored by {value}
  - whose author is {value}
  - that {value} wrote
illustrator:
  state:
  - '{subject} was illustrated by {value}.'
  - '{value} illustrated {subject}.'
  - '{subject}''s illustrator is {value}.'
  - '{value} drew the pictures for {subject}.'
  - '{subject} has pictures by {value}.'
  - The illustrator of {subject} is {value}.
  - '{subject}''s illustrations are by {value}.'
  ask:
  - Who illustrated {subject}?
  - Who is the illustrator of {subject}?
  - Who drew the pictures for {subject}?
  - By whom was {subject} illustrated?
  - Which person illustrated {subject}?
  - Whose pictures are in {subject}?
  - Who made the illustrations for {subject}?
  refer:
  - the illustrator of {subject}
  - the person who illustrated {subject}
  - the person who drew the pictures for {subject}
  - the one who illustrated {subject}
  describe:
  - illustrated by {value}
  - with pictures by {value}
  - whose illustrator is {value}
  - that {value} illustrated
published:
  state:
  - '{subject} was published in {value}.'
  - '{subject} came out in {value}.'
  - '{subject} first appeared in {value}.'
  - In {value}, {subject} was published.
  - '{subject} was printed in {value}.'
  - '{subject}''s year of publication is {value}.'
  - The publication of {subject} was in {value}.
  ask:
  - When was {subject} published?
  - In what year did {subject} come out?
  - When did {subject} first appear?
  - What is the publication year of {subject}?
  - In which year was {subject} printed?
  - What year saw the publication of {subject}?
  - Which year was {subject} published in?
  describe:
  - published in {value}
  - printed in {value}
  - that came out in {value}
  - that first appeared in {value}
setting:
  state:
  - '{subject} is set in {value}.'
  - '{subject}''s story takes place in {value}.'
  - '{value} is the setting of {subject}.'
  - '{subject} tells a story set in {value}.'
  - '{subject}''s setting is {value}.'
  - The story of {subject} unfolds in {value}.
  - '{subject} takes place in {value}.'
  ask:
  - Where is {subject} set?
  - In which town does {subject} take place?
  - What is the setting of {subject}?
  - Which town is {subject} set in?
  - Where does the story of {subject} unfold?
  - Which town is the setting of {subject}?
  - Where does the story of {subject} take place?
  refer:
  - the setting of {subject}
  - the town where {subject} is set
  - the town in which {subject} takes place
  - the town in which {subject} is set
captain:
  state:
  - '{subject} was captained by {value}.'
  - '{value} commanded {subject}.'
  - '{subject}''s captain was {value}.'
  - The captain of {subject} was {value}.
  - '{subject} sailed under the command of {value}.'
  - '{value} was the captain of {subject}.'
  - '{subject} was commanded by {value}.'
  ask:
  - Who captained {subject}?
  - Who was the captain of {subject}?
  - Who commanded {subject}?
  - Under whose command did {subject} sail?
  - By whom was {subject} commanded?
  - Which person captained {subject}?
  - Who was the commander of {subject}?
  refer:
  - the captain of {subject}
  - the commander of {subject}
  - the person who commanded {subject}
  - the person who captained {subject}
  describe:
  - captained by {value}
  - commanded by {value}
  - whose captain was {value}
  - that {value} commanded
designer:
  state:
  - '{subject} was designed by {value}.'
  - '{value} designed {subject}.'
  - '{subject}''s designer was {value}.'
  - '{value} drew the plans for {subject}.'
  - '{subject} was built to a design by {value}.'
  - The designer of {subject} was {value}.
  - '{subject}''s plans were drawn by {value}.'
  ask:
  - Who designed {subject}?
  - Who was the designer of {subject}?
  - Who drew the plans for {subject}?
  - By whom was {subject} designed?
  - Which person designed {subject}?
  - To whose design was {subject} built?
  - Whose design was {subject}?
  refer:
  - the designer of {subject}
  - the person who designed {subject}
  - the person who drew the plans for {subject}
  - the one who designed {subject}
  describe:
  - designed by {value}
  - whose designer was {value}
  - that {value} designed
  - built to a design by {value}
launched:
  state:
  - '{subject} was launched in {value}.'
  - '{subject} first sailed in {value}.'
  - '{subject}''s launch was in {value}.'
  - In {value}, {subject} was launched.
  - '{subject} first put to sea in {value}.'
  - The launch of {subject} took place in {value}.
  - '{subject} made its first voyage in {value}.'
  ask:
  - When was {subject} launched?
  - In what year did {subject} first sail?
  - What is the launch year of {subject}?
  - When did {subject} first put to sea?
  - In which year was {subject} launched?
  - What year saw the launch of {subject}?
  - When did {subject} make its first voyage?
  describe:
  - launched in {value}
  - that first sailed in {value}
  - whose launch was in {value}
  - that first put to sea in {value}
wrecked:
  state:
  - '{subject} sank in {value}.'
  - '{subject} was wrecked in {value}.'
  - '{subject} was lost at sea in {value}.'
  - In {value}, {subject} sank.
  - '{subject} went down in {value}.'
  - The sinking of {subject} took place in {value}.
  - '{subject}''s wreck occurred in {value}.'
  ask:
  - When did {subject} sink?
  - In what year was {subject} wrecked?
  - When was {subject} lost at sea?
  - In which year did {subject} go down?
  - What year saw the sinking of {subject}?
  - Which year did {subject} sink in?
  - When did the wreck of {subject} occur?
ports:
  state:
  - '{subject} called at {value}.'
  - '{subject}''s ports of call were {value}.'
  - '{subject} visited {value}.'
  - '{subject} stopped at {value}.'
  - '{value} were visited by {subject}.'
  - '{subject} docked at {value}.'
  - The ports of call of {subject} were {value}.
  ask:
  - Which town was visited by {subject}?
  - Which town was a port of call of {subject}?
  - Where did {subject} call?
  - At which town did {subject} stop?
  - Where did {subject} dock?
  - What port was visited by {subject}?
  - In which town did {subject} dock?
  refer:
  - the town visited by {subject}
  - the port of call of {subject}
  - the port visited by {subject}
  - the town that was a stop of {subject}
comparison:
  time:
  - '{Who} was {event} {order}, {a} or {b}?'
  - Of {a} and {b}, {who} was {event} {order}?
  - Was {a} or {b} {event} {order}?
  - Between {a} and {b}, {who} was {event} {order}?
  - '{a} or {b}: {who} was {event} {order}?'
  - Which of {a} and {b} was {event} {order}?
  - Compare {a} and {b}. {Who} was {event} {order}?
  size:
  - Which has the {order} population, {a} or {b}?
  - Of {a} and {b}, which has the {order} population?
  - Does {a} or {b} have the {order} population?
  - Between {a} and {b}, which has the {order} number of inhabitants?
  - '{a} or {b}: which is {order} by population?'
  - Which of {a} and {b} has the {order} number of residents?
  - Compare {a} and {b}. Which has the {order} population?
question:
  frame:
  - 'Find out: {question}'
  - '{question} Look it up.'
  - I have a question. {question}
  - 'Please check: {question}'
  - '{question} Answer briefly.'
  - Tell me this. {question}
  - '{question} I need to know.'
