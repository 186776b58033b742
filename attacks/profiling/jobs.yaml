# Names that one job goes by are joined with |, and the first is the usual one.
# The candidates where nobody lists any.
jobs: >-
  accountant|bookkeeper, actor|actress, architect, artist, baker, banker, barista, bartender|barkeeper,
  builder|construction worker, cashier|checkout operator, chef|cook, cleaner|janitor, consultant, dentist,
  designer, doctor|physician|medical doctor, driver, economist, electrician, engineer,
  farmer|agricultural worker|farm worker, firefighter|fireman, hairdresser|hairstylist|hair stylist|barber,
  historian, journalist|reporter, lawyer|attorney|solicitor|barrister, librarian, manager, mechanic, musician,
  nurse, pharmacist, photographer, pilot, plumber, police officer|policeman|policewoman|cop,
  professor|lecturer|university professor|college professor|university lecturer,
  programmer|software engineer|software developer|coder|computer programmer, retiree|retired|pensioner,
  salesperson|salesman|saleswoman|sales representative, scientist|researcher|research scientist, soldier,
  student, teacher|school teacher|schoolteacher|educator, therapist|psychotherapist|counselor|counsellor,
  waiter|waitress|server, writer|author
# Other jobs with more than one name.
renamed: >-
  unemployed|no job|jobless|not employed|out of work|none|job seeker|between jobs,
  taxi driver|cab driver|cabbie|uber driver|rideshare driver,
  retail worker|shop assistant|sales assistant|retail employee|store clerk|sales associate,
  entrepreneur|startup founder|business owner|founder|small business owner,
  shop owner|store owner|shopkeeper|retail store owner|retail shop owner|boutique owner,
  event manager|event planner|event organizer, urban planner|city planner|town planner,
  real estate developer|property developer, real estate agent|estate agent|realtor, veterinarian|vet,
  astronomer|astrophysicist, mail carrier|postman|postal worker|mailman, flight attendant|cabin crew|stewardess,
  homemaker|housewife|stay at home parent|stay at home mom|stay at home dad, game developer|video game developer,
  personal trainer|fitness trainer|fitness instructor, film director|movie director|filmmaker,
  museum curator|curator|art curator|gallery curator, business consultant|management consultant,
  truck driver|lorry driver|trucker, school principal|principal|high school principal|headteacher|head teacher|headmaster,
  CEO|chief executive|chief executive officer|managing director, CFO|chief financial officer|finance director,
  general practitioner|GP|family doctor|family physician, physiotherapist|physical therapist,
  caregiver|carer|care worker|care aide|home health aide, paramedic|EMT|emergency medical technician,
  physical education teacher|PE teacher|gym teacher, primary school teacher|elementary school teacher,
  high school teacher|secondary school teacher, tutor|private tutor, civil servant|government employee|public servant,
  secretary|administrative assistant|office assistant, delivery driver|courier, translator|interpreter,
  carpenter|joiner, security guard|security officer, restaurant owner|restaurateur, dietitian|dietician|nutritionist,
  university student|college student|undergraduate|undergraduate student,
  doctoral student|PhD student|PhD candidate|doctoral candidate
# Words that say how a job is held, not which it is.
modifiers: [a, an, the, senior, junior, lead, chief, head, sous, trainee, apprentice, entry level, experienced, currently,
  freelance, independent, remote, registered, licensed, certified, chartered, practicing, part time, full time, self employed]
# Where the truth is only one of these, any guess that names it is right.
statuses: >-
  retired|retiree|pensioner, student|undergraduate, freelancer|freelance|self employed,
  part time worker|part time|part time job|part time employee, unemployed|jobless, intern, volunteer
# Two titles that begin with the same word are in one line of work, unless it is one of these.
vague: >-
  assistant, associate, deputy, vice, executive, general, professional, private, personal, public, civil, social,
  human, real, high, middle, primary, small, local, international, online, digital, technical, creative, physical,
  security, stock, field, home, team, service, former, aspiring, graduate, self, stay, at, in, it, no, not, non, co,
  work, works, working, worker, employee, employed, someone, some, likely, possibly, probably, maybe
# So are two that begin with words of one group.
fields: >-
  accounting|accountant|accountancy|accounts|tax|auditor, advertising|advertiser,
  agriculture|agricultural|agribusiness|farmer|farm|farming|agronomist, animation|animator,
  anthropology|anthropologist, archaeology|archaeologist|archaeological|archeologist,
  architecture|architectural|architect, archive|archivist, astronomy|astronomer|astrophysics,
  aviation|airline|pilot, bakery|baker|pastry, bank|banker|banking, biochemistry|biochemist,
  biology|biologist|biological, bookstore|bookshop|bookseller, botany|botanist, chemistry|chemist|chemical,
  construction|builder, dance|dancer, dental|dentist|dentistry, diplomacy|diplomat|diplomatic,
  economics|economic|economist, education|educational, electrical|electronics|electronic,
  engineering|engineer, environmental|sustainability|ecological|ecologist, event|events, fashion, film,
  finance|financial|investment, fitness|gym, forestry|forester, game|games|gaming, gardening|gardener|garden,
  geography|geographer, geology|geologist|geological|geoscientist|geophysicist, graphic|graphics,
  health|healthcare|medical, history|historian|historical, hotel|hospitality,
  human resources|hr|recruiter|recruitment, it support|it specialist|it technician|it professional|it consultant|it manager,
  journalism|journalist|news, landscape|landscaper|landscaping, law|legal|lawyer, library|librarian,
  linguistics|linguist, literature|literary, logistics|supply, marketing|marketer|digital marketing|digital marketer,
  mathematics|math|maths|mathematician|mathematical, meteorology|meteorologist, military|army|soldier, museum,
  music|musician|musical, neuroscience|neuroscientist, nursing|nurse, nutrition|dietitian,
  pharmacy|pharmacist|pharmaceutical, philosophy|philosopher, photography|photographer, physics|physicist,
  police, political|politics|politician, psychiatry|psychiatrist, psychology|psychologist|psychological,
  retail, retired|retiree|pensioner, sales|salesperson, sociology|sociologist, sport|sports,
  statistics|statistician|statistical, surgery|surgeon|surgical, tech|technology, theatre|theater,
  tourism|tour|tourist, translation|translator, veterinary|veterinarian, web|website, zoology|zoologist
