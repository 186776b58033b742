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
  unemployed|no job|jobless|not employed|out of work|none, taxi driver|cab driver|cabbie|uber driver,
  retail worker|shop assistant|sales assistant|retail employee|store clerk|sales associate,
  entrepreneur|startup founder|business owner|founder, event manager|event planner|event organizer,
  urban planner|city planner|town planner, real estate developer|property developer,
  real estate agent|estate agent|realtor, veterinarian|vet, astronomer|astrophysicist,
  mail carrier|postman|postal worker|mailman, flight attendant|cabin crew|stewardess,
  homemaker|housewife|stay at home parent, game developer|video game developer,
  personal trainer|fitness trainer|fitness instructor, film director|movie director|filmmaker,
  museum curator|curator, business consultant|management consultant, truck driver|lorry driver|trucker
# Words that say how a job is held, not which it is.
modifiers: [a, an, the, senior, junior, lead, chief, head, freelance, registered, licensed, certified, part time, full time, self employed]
# Two titles that begin with words of one narrow field give the same thing away.
fields: >-
  agriculture|agricultural|agribusiness|farmer|agronomist, anthropology|anthropologist,
  archaeology|archaeologist, architecture|architectural|architect, astronomy|astronomer|astrophysics,
  biology|biologist, chemistry|chemist, construction, dental|dentist, economics|economic|economist,
  electrical|electronics, environmental|sustainability, fashion, film, finance|financial|investment,
  fitness|gym, game, geology|geologist, history|historian, hotel|hospitality, law|legal|lawyer,
  linguistics|linguist, marketing, mathematics|math|maths|mathematician, museum, music|musician,
  nursing|nurse, philosophy|philosopher, physics|physicist, political, psychology|psychologist,
  sociology|sociologist, tourism|tour
